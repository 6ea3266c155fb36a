- name: cites the passage with the rarest words, and drops a made-up citation
  run: patterns.retrieval
  input: {question: "When is the bin emptied?"}
  replies:
    patterns.retrieval: [{output: {words: [bin, Emptied]}}]
    patterns.retrieval.respond: [{when: on Friday, output: {answer: On Friday., used: [1, 9]}}]
  files:
    a.md: The bin is green.
    house/rota.txt: "\nThe bin is emptied on Friday."
  tools:
    files.search:
      - value: {files: [a.md, house/rota.txt], more: false}
      - value: {files: [house/rota.txt], more: false}
  expect:
    output: {status: answered, answer: On Friday., sources: ["house/rota.txt:2"], complete: true}
    path: [patterns.retrieval, patterns.retrieval.consult, patterns.retrieval.gather, patterns.retrieval.respond]

- name: asks for no answer when nothing matches, and admits an unread document
  run: patterns.retrieval
  input: {question: "When is the bin emptied?", folder: house}
  replies:
    patterns.retrieval: [{output: {words: [bin]}}]
  tools:
    files.search: [{value: {files: [house/b.md], more: false}}]
    files.read: [{error: It is binary., code: binary_file}]
  expect:
    output: {status: not_found, answer: null, sources: [], complete: false}
    path: [patterns.retrieval, patterns.retrieval.consult, patterns.retrieval.gather]

- name: withholds an answer that cites nothing
  run: patterns.retrieval
  input: {question: "When is the bin emptied?"}
  replies:
    patterns.retrieval: [{output: {words: [bin]}}]
    patterns.retrieval.respond: [{output: {answer: Probably Monday., used: []}}]
  files: {a.md: The bin is green.}
  tools:
    files.search: [{value: {files: [a.md], more: false}}]
  expect:
    output: {status: not_found, answer: null, sources: [], complete: true}

- name: fails when the folder is missing
  run: patterns.retrieval
  input: {question: "When is the bin emptied?", folder: gone}
  replies:
    patterns.retrieval: [{output: {words: [bin]}}]
  expect:
    error: not_found
