- name: stops at a top grade
  run: patterns.candidate_search
  input: {goal: Name a bakery}
  replies:
    patterns.candidate_search.propose:
      - {when: obvious, text: Bread Shop}
      - {when: simplest, text: Crumb}
      - {when: unusual, text: Yeast Coast}
    patterns.candidate_search.grade:
      - {when: Bread Shop, output: 1}
      - {when: Crumb, output: 3}
      - {when: Yeast Coast, output: 2}
  expect:
    output: {answer: Crumb, grade: 3, compared: 3}

- name: builds on the best, and keeps it when the next is no better
  run: patterns.candidate_search
  input: {goal: Name a bakery, width: 1}
  replies:
    patterns.candidate_search.propose: [{text: Crumb}, {when: Crumb, text: Crumbs}]
    patterns.candidate_search.grade: [{output: 2}, {output: 2}]
  expect:
    output: {answer: Crumb, grade: 2, compared: 2}
    path:
      - patterns.candidate_search
      - patterns.candidate_search.propose
      - patterns.candidate_search.grade
      - patterns.candidate_search.propose
      - patterns.candidate_search.grade

- name: does without a candidate that failed
  run: patterns.candidate_search
  input: {goal: Name a bakery, width: 2, rounds: 1}
  replies:
    patterns.candidate_search.propose: [{when: obvious, error: overloaded}, {when: simplest, text: Crumb}]
    patterns.candidate_search.grade: [{output: 0}]
  expect:
    output: {answer: Crumb, grade: 0, compared: 1}

- name: fails when there is no candidate
  run: patterns.candidate_search
  input: {goal: Name a bakery, width: 1}
  replies:
    patterns.candidate_search.propose: [{error: overloaded}]
  expect:
    error: overloaded
