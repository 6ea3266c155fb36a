- name: finds, edits and tests, with a plan
  messages: [Fix the greeting.]
  files: {greet.py: "print('helo')\n"}
  grants: [files.edit]
  replies:
    assistant:
      - calls:
          - {name: plan, input: {steps: [{step: Fix it, state: doing}, {step: Test it, state: todo}]}}
          - {name: files.search, input: {pattern: helo}}
      - calls: [{name: files.edit, input: {path: greet.py, old: helo, new: hello}}]
      - calls: [{name: process.run, input: {command: python greet.py}}]
      - calls: [{name: plan, input: {steps: []}}]
      - text: Fixed.
  tools:
    process.run: [{value: {exit: 0, output: hello}}]
  expect:
    files: {greet.py: "print('hello')\n"}
    output: Fixed.
    calls:
      - {name: runtime.ui.publish, input: {data: {steps: [{mark: ▸, text: Fix it}, {mark: ○, text: Test it}]}}}
      - {name: runtime.ui.publish, input: {surface: plan, remove: true}}

- name: asks with choices
  messages: [Pick a licence., {answer: MIT}]
  replies:
    assistant:
      - calls: [{name: runtime.user.request, input: {prompt: "Which?", choices: [MIT, GPL]}}]
      - text: MIT it is.
  expect: {output: MIT it is.}

- name: talks while a worker works
  messages: [Survey the code., "What is 2 + 2?"]
  replies:
    assistant:
      - calls: [{name: worker, input: {task: Survey the code.}}]
      - text: Started.
      - text: Four.
      - text: It has three modules.
    worker: [{text: Three modules., delay: 60}]
  expect:
    emits: [Started., Four., It has three modules.]
    path: [assistant, worker]

- name: a worker's copy is merged, and it takes a follow-up
  messages: [Write the notes.]
  grants: [files.write]
  replies:
    assistant:
      - calls: [{name: worker, input: {task: Write the notes., name: notes, copy: true}}]
      - text: Started.
      - calls: [{name: runtime.task.send, input: {call: notes, content: Add a list too.}}]
      - text: Asked for more.
      - text: Both are there.
    worker:
      - {calls: [{name: files.write, input: {path: notes.md, content: Notes}}], delay: 60}
      - text: Written.
      - {calls: [{name: files.write, input: {path: list.md, content: List}}], delay: 60}
      - text: Added.
  expect:
    files: {notes.md: Notes, list.md: List}
    output: Both are there.

- name: a reminder is listed once it is set
  run: remind
  input: {text: Stretch, cron: 0 9 * * 1-5}
  expect:
    contains: [Stretch, 0 9 * * 1-5]

- name: a reminder needs a time
  run: remind
  input: {text: Stretch}
  expect: {error: exactly one of minutes}

- name: a reminder shows even if its notification is refused
  run: reminder
  input: {text: Stretch}
  tools:
    runtime.notify: [{error: "No.", code: refused}]
  expect:
    emits: ["Reminder: Stretch"]
