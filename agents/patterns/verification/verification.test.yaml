- name: passes a sound answer unchanged
  run: patterns.verification
  input: {goal: Name three berries}
  replies:
    patterns.verification.write: [{text: "Sloe, goji, acai"}]
    patterns.verification.inspect: [{output: {faults: []}}]
  expect:
    output: {status: passed, answer: "Sloe, goji, acai", faults: [], left: 2}
    path: [patterns.verification, patterns.verification.write, patterns.verification.inspect, patterns.verification.settle]

- name: hands the faults back to the writer
  run: patterns.verification
  input: {goal: Name three berries}
  replies:
    patterns.verification.write: [{text: "Sloe, goji"}, {when: Only two., text: "Sloe, goji, acai"}]
    patterns.verification.inspect: [{output: {faults: [Only two.]}}, {when: acai, output: {faults: []}}]
  expect:
    output: {status: passed, answer: "Sloe, goji, acai", faults: [], left: 1}

- name: returns the last answer with its faults when the attempts run out
  run: patterns.verification
  input: {goal: Name three berries, attempts: 2}
  replies:
    patterns.verification.write: [{text: Sloe}, {text: "Sloe, goji"}]
    patterns.verification.inspect: [{output: {faults: [Only one.]}}, {output: {faults: [Only two.]}}]
  expect:
    output: {status: failed, answer: "Sloe, goji", faults: [Only two.], left: 0}
