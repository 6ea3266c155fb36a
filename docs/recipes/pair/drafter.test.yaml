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

- name: notifies the person once the critic is content
  messages: [{send: Good, resident: critic}]
  replies:
    drafter:
      - calls: [{name: runtime.notify, input: {title: The text is ready}}]
      - text: Version 2 is out.
  tools:
    runtime.notify: [{value: {desktop: true}}]
  expect:
    calls: [{name: runtime.notify}]
