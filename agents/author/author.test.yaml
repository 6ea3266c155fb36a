- name: fixes a draft, and saves all of it once it passes
  messages: [Write an agent that greets people.]
  grants: ["files.write:.berry/agents"]
  replies:
    author:
      - calls:
          - name: author.save
            input:
              agent: greet
              files:
                - {path: greet/greet.md, content: broken}
                - {path: greet/spare.md, content: not needed}
                - {path: .berry/agents/greet/greet.test.yaml, content: cases}
      - calls:
          - name: author.save
            input: {agent: greet, files: [{path: greet/greet.md, content: mended}, {path: greet/spare.md, content: ""}]}
      - text: Start it with berry run greet.
  tools:
    runtime.agents.check:
      - value: {passed: false, report: "greet/greet.md:1: no name"}
      - value: {passed: true, report: 1 passed}
  expect:
    files: {.berry/agents/greet/greet.md: mended, .berry/agents/greet/greet.test.yaml: cases}
    output: Start it with berry run greet.

- name: a draft that fails is not written
  run: author.save
  input: {agent: greet, files: [{path: greet.md, content: broken}]}
  tools:
    runtime.agents.check: [{value: {passed: false, report: no name}}]
  expect:
    output: {passed: false, report: no name, saved: [], unsaved: [greet.md]}

- name: a refusal stops the saving, and keeps the rest of the draft
  run: author.save
  input: {agent: greet, files: [{path: greet.md, content: a}, {path: greet.test.yaml, content: b}]}
  tools:
    runtime.agents.check: [{value: {passed: true, report: 1 passed}}]
    files.write: [{error: The person said no., code: refused}]
  expect:
    output: {passed: true, report: 1 passed, saved: [], unsaved: [greet.md, greet.test.yaml], stopped: The person said no.}
