- name: merges the reports of all helpers
  run: patterns.delegation
  input: {goal: Compare tea and coffee}
  replies:
    patterns.delegation: [{output: {tasks: [Describe tea, Describe coffee]}}]
    patterns.tool_loop: [{when: tea, text: Leaves., delay: 0.01}, {when: coffee, text: Beans.}]
    patterns.delegation.merge: [{text: Leaves against beans.}]
  expect:
    output: {answer: Leaves against beans., failed: []}
    calls:
      - {name: patterns.tool_loop, input: {task: Describe tea}}
      - {name: patterns.tool_loop, input: {task: Describe coffee}}
      - name: patterns.delegation.merge
        input: {reports: [{task: Describe tea, report: Leaves.}, {task: Describe coffee, report: Beans.}]}

- name: names the task that failed
  run: patterns.delegation
  input: {goal: Compare tea and coffee}
  replies:
    patterns.delegation: [{output: {tasks: [Describe tea, Describe coffee]}}]
    patterns.tool_loop: [{when: tea, text: Leaves.}, {when: coffee, error: overloaded}]
    patterns.delegation.merge: [{when: overloaded, text: Only tea is known.}]
  expect:
    contains: [Only tea is known., Describe coffee, overloaded]

- name: fails when no helper reports
  run: patterns.delegation
  input: {goal: Describe tea}
  replies:
    patterns.delegation: [{output: {tasks: [Describe tea]}}]
    patterns.tool_loop: [{error: overloaded}]
  expect:
    error: overloaded
