- name: gives its verdict
  messages: [Version 2 is out.]
  replies:
    critic_read: [{text: Good}]
  expect: {emits: [Good]}

- name: answers the resident that wrote to it
  messages: [{send: Version 2 is out., resident: drafter}]
  replies:
    critic_read: [{text: Say what is new.}]
  tools:
    runtime.session.send: [{value: {accepted: true}}]
  expect:
    calls: [{name: runtime.session.send, input: {to: drafter, content: Say what is new.}}]

- name: sends nothing to a source of outside data
  messages: [{send: Version 2 is out., source: drafter}]
  replies:
    critic_read: [{text: Good}]
  expect: {emits: [Good]}
