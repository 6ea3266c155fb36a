- name: cites the passage with the rarest words, and drops a made-up citation
  run: patterns.retrieval
  input: {question: "When is the bin emptied?"}
  replies:
    patterns.retrieval: [{output: {words: [bin, Emptied]}}]
    patterns.retrieval.respond: [{when: on Friday, output: {answer: On Friday., used: [1, 9]}}]
  tools:
    files.list:
      - value: {entries: [.git/, a.md, house/, photo.png], omitted: 0}
      - value: {entries: [rota.txt], omitted: 0}
    files.read:
      - value: {content: The bin is green., more: false}
      - value: {content: "\nThe bin is emptied on Friday.", more: false}
  expect:
    output: {status: answered, answer: On Friday., sources: ["house/rota.txt:2"], complete: true}
    path: [patterns.retrieval, patterns.retrieval.consult, patterns.retrieval.gather, patterns.retrieval.respond]

- name: asks for no answer when nothing matches, and admits an unread document
  run: patterns.retrieval
  input: {question: "When is the bin emptied?", folder: house}
  replies:
    patterns.retrieval: [{output: {words: [bin]}}]
  tools:
    files.list: [{value: {entries: [a.md, b.md], omitted: 0}}]
    files.read: [{value: {content: Water the ferns., more: false}}, {error: It is binary., code: binary_file}]
  expect:
    output: {status: not_found, answer: null, sources: [], complete: false}
    path: [patterns.retrieval, patterns.retrieval.consult, patterns.retrieval.gather]

- name: withholds an answer that cites nothing
  run: patterns.retrieval
  input: {question: "When is the bin emptied?"}
  replies:
    patterns.retrieval: [{output: {words: [bin]}}]
    patterns.retrieval.respond: [{output: {answer: Probably Monday., used: []}}]
  tools:
    files.list: [{value: {entries: [a.md], omitted: 0}}]
    files.read: [{value: {content: The bin is green., more: false}}]
  expect:
    output: {status: not_found, answer: null, sources: [], complete: true}

- name: fails when the folder is missing
  run: patterns.retrieval
  input: {question: "When is the bin emptied?", folder: gone}
  replies:
    patterns.retrieval: [{output: {words: [bin]}}]
  tools:
    files.list: [{error: There is no folder gone., code: not_found}]
  expect:
    error: There is no folder gone.
