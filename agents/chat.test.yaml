- name: holds a conversation
  messages: [Hello, Name a berry.]
  replies:
    chat: [{text: Hello.}, {text: Cloudberry.}]
  expect:
    emits: [Hello., Cloudberry.]
    calls: []

- name: gives the reason when the model fails
  messages: [Hello]
  replies:
    chat: [{error: overloaded}]
  expect: {error: overloaded}
