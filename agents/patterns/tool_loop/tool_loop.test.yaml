- name: answers without tools when it can
  run: patterns.tool_loop
  input: {task: Name a berry}
  replies:
    patterns.tool_loop: [{text: Bilberry.}]
  expect:
    output: Bilberry.
    path: [patterns.tool_loop, patterns.tool_loop.ration]

- name: goes on after a failed look
  run: patterns.tool_loop
  input: {task: Find the licence}
  replies:
    patterns.tool_loop:
      - calls: [{name: files.read, input: {path: LICENSE}}]
      - calls: [{name: files.list, input: {}}]
      - calls: [{name: files.read, input: {path: COPYING}}]
      - text: MIT.
  tools:
    files.list: [{value: {entries: [COPYING], omitted: 0}}]
    files.read: [{error: There is no such file., code: not_found}, {value: {content: MIT, more: false}}]
  expect:
    output: MIT.
    calls:
      - {name: files.read, input: {path: LICENSE}}
      - {name: files.list}
      - {name: files.read, input: {path: COPYING}}
