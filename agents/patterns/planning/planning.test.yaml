- name: gives each step the earlier results
  run: patterns.planning
  input: {goal: Find the port}
  replies:
    patterns.planning.plan: [{output: {steps: [Find the file, Read it]}}]
    patterns.planning.act:
      - output: {result: app.toml, status: done}
      - {when: app.toml, output: {result: port 80, status: done}}
    patterns.planning.conclude: [{when: port 80, text: It is 80.}]
  expect:
    output:
      status: done
      answer: It is 80.
      steps: [{step: Find the file, result: app.toml}, {step: Read it, result: port 80}]
    path: [patterns.planning, patterns.planning.plan, patterns.planning.act, patterns.planning.act, patterns.planning.conclude]

- name: plans around a blocked step and keeps finished work
  run: patterns.planning
  input: {goal: Find the port}
  replies:
    patterns.planning.plan:
      - output: {steps: [Find the file, Read it, Never reached]}
      - {when: "Read it: it is empty", output: {steps: [Read the manual]}}
    patterns.planning.act:
      - output: {result: app.toml, status: done}
      - output: {result: it is empty, status: blocked}
      - output: {result: port 80, status: done}
    patterns.planning.conclude: [{text: It is 80.}]
  expect:
    output:
      status: done
      answer: It is 80.
      steps: [{step: Find the file, result: app.toml}, {step: Read the manual, result: port 80}]

- name: stops when the second plan is blocked too
  run: patterns.planning
  input: {goal: Find the port}
  replies:
    patterns.planning.plan: [{output: {steps: [Read the file]}}, {output: {steps: [Read the manual]}}]
    patterns.planning.act: [{output: {result: no file, status: blocked}}, {output: {result: no manual, status: blocked}}]
  expect:
    output: {status: blocked, answer: "Read the manual: no manual", steps: []}
    path: [patterns.planning, patterns.planning.plan, patterns.planning.act, patterns.planning.plan, patterns.planning.act]
