- name: is quiet until the output changes, then asks
  clock: 2027-01-02T09:00:00Z
  grants: [runtime.schedule.create]
  messages: [watch `ls` every 10 seconds, {wait: 25}, {answer: stop}, {wait: 60}]
  tools:
    process.run:
      - value: {exit: 0, output: "a\n"}
      - value: {exit: 0, output: "a\n"}
      - value: {exit: 0, output: "a\nb\n"}
  expect:
    emits: [every 10 s, Stopped watching]
    calls:
      - {name: process.run, input: {command: ls}}
      - {name: runtime.user.request, input: {prompt: ls has changed.}}

- name: watches a page, and its button stops that
  clock: 2027-01-02T09:00:00Z
  grants: [runtime.schedule.create]
  messages: [https://example.com/status every hour, {press: stop}, stop]
  tools:
    web.fetch: [{value: All good}]
  expect:
    emits: [every 3600 s, Stopped watching, Nothing is being watched]

- name: explains itself
  messages: [help]
  expect:
    emits: [Write a command or a URL]

- name: counts a page that goes down as a change
  clock: 2027-01-02T09:00:00Z
  grants: [runtime.schedule.create]
  messages: [https://example.com every 10s, {wait: 15}, {answer: stop}]
  tools:
    web.fetch: [{value: All good}, {error: It answered 503., code: http_error}]
  expect:
    calls: [{name: runtime.user.request, input: {prompt: https://example.com has changed.}}]

- name: fails if it cannot begin to watch
  input: https://example.com
  tools:
    web.fetch: [{error: Cannot find example.com., code: unreachable}]
  expect:
    error: Cannot find example.com.
