- name: asks each seat, then the editor
  input: A lending library for tools
  replies:
    panel:
      - {when: who pays, text: Tools get lost.}
      - {when: every day, text: The drill is always out.}
      - {when: who repairs, text: Nobody reports damage.}
      - {when: "As the person who repairs it: Nobody reports damage.", text: Take a deposit.}
  expect:
    output: Take a deposit.

- name: asks no model without an idea
  input: ""
  expect:
    contains: [berry run panel]
