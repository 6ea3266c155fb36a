- name: gives its verdict
  messages: [Version 2 is out.]
  replies:
    critic_read: [{text: Good}]
  expect: {emits: [Good]}
