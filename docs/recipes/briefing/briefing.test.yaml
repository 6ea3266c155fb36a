- name: starts on the next weekday
  clock: 2030-01-05T12:00:00Z
  input: {issues: https://api.github.com/repos/o/r/issues}
  expect:
    calls: [{name: runtime.schedule.create, input: {entry: brief, cron: 0 7 * * 1-5}}]

- name: tells of what has changed since the last briefing
  run: brief
  input: https://api.github.com/repos/o/r/issues
  state: {"https://api.github.com/repos/o/r/issues": "2029-12-31T07:00:00.000Z"}
  tools:
    web.request:
      - when: {url: "https://api.github.com/repos/o/r/issues?state=all&per_page=100&since=2029-12-31T07:00:00.000Z"}
        value: {status: 200, body: [{number: 4, title: Checkout is down, state: open}]}
    runtime.notify: [{value: {desktop: true}}]
  replies:
    brief_write: [{when: Checkout is down, text: Mend the checkout first.}]
  expect:
    emits: [Mend the checkout first.]
    state: {"https://api.github.com/repos/o/r/issues": "2030-01-01T09:00:00.000Z"}

- name: misses nothing after a morning on which the service was down
  run: brief
  input: https://api.github.com/repos/o/r/issues
  state: {"https://api.github.com/repos/o/r/issues": "2029-12-31T07:00:00.000Z"}
  tools:
    web.request: [{value: {status: 503, body: ""}}]
  expect:
    error: answered 503
    state: {"https://api.github.com/repos/o/r/issues": "2029-12-31T07:00:00.000Z"}
