- name: recalls a fact in the next run, and replaces it when corrected
  run: patterns.memory
  messages: [I live in Oslo, I have moved to Bergen]
  replies:
    patterns.memory.converse:
      - output: {answer: Noted., remember: [They live in Oslo.], forget: []}
      - when: They live in Oslo.
        output: {answer: Changed., remember: [They live in Bergen.], forget: [They live in Oslo.]}
  expect:
    calls:
      - {name: runtime.session.state.write, input: {value: [They live in Oslo.], version: 0}}
      - {name: runtime.session.state.write, input: {value: [They live in Bergen.], version: 1}}

- name: keeps nothing from small talk
  run: patterns.memory
  input: {message: Hello}
  replies:
    patterns.memory.converse: [{output: {answer: Hello., remember: [], forget: []}}]
  expect:
    output: {answer: Hello., facts: [], unsaved: []}
    path: [patterns.memory, patterns.memory.converse]

- name: keeps both writers' facts after a conflict in a notebook
  run: patterns.memory
  input: {message: I have a cat, notebook: home}
  replies:
    patterns.memory.converse: [{output: {answer: Noted., remember: [They have a cat.], forget: []}}]
  tools:
    runtime.state.read: [{value: {value: null, version: 0}}, {value: {value: [They have a dog.], version: 1}}]
    runtime.state.write: [{error: It has changed., code: conflict}, {value: {version: 2}}]
  expect:
    output: {answer: Noted., facts: [They have a dog., They have a cat.], unsaved: []}
    calls:
      - {name: runtime.state.write, input: {key: memory/home, version: 0}}
      - {name: runtime.state.write, input: {key: memory/home, version: 1}}

- name: fails when the facts cannot be stored
  run: patterns.memory
  input: {message: I have a cat}
  replies:
    patterns.memory.converse: [{output: {answer: Noted., remember: [They have a cat.], forget: []}}]
  tools:
    runtime.session.state.write: [{error: It is too large., code: too_large}]
  expect:
    error: too_large
