- name: talks while its tasks run, asks, and sets a reminder
  clock: 2027-01-02T09:00:00Z
  grants: [runtime.schedule.create]
  messages: [hello, are you there, {wait: 7}, {answer: Pie}, {wait: 20}, {press: remind}, {wait: 16}]
  expect:
    emits: [Three **tasks**, 3 of 3 tasks, question, "**Pie** it is", All done, schedule, Ring ring]
