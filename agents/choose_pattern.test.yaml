- name: knows a method by its name, with no model
  input: {problem: ReAct}
  expect:
    contains: [berry run patterns.tool_loop]
    path: [choose_pattern, choose_pattern.explain]

- name: overlooks case, punctuation and small words
  input: {problem: "The Tree-of-Thought pattern?"}
  expect:
    contains: [berry run patterns.candidate_search]
    path: [choose_pattern, choose_pattern.explain]

- name: judges a problem that merely holds a method's name
  input: {problem: React to questions with what our handbook says}
  replies:
    choose_pattern.judge: [{output: retrieval}]
  expect:
    contains: [berry run patterns.retrieval]
    path: [choose_pattern, choose_pattern.judge, choose_pattern.explain]
