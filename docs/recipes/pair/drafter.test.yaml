- name: sends its draft to the critic
  messages: [Announce version 2.]
  replies:
    drafter:
      - calls: [{name: runtime.session.send, input: {to: critic, content: Version 2 is out.}}]
      - text: It is with the critic.
  tools:
    runtime.session.send: [{value: {accepted: true}}]
  expect:
    calls: [{name: runtime.session.send, input: {to: critic}}]
