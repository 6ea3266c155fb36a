- name: searches, talks meanwhile, and cites only what a page says
  messages: ["When do the ferries run?", "Are you still there?"]
  replies:
    researcher:
      - calls: [{name: researcher.study, input: {question: "When do the ferries run?"}}]
      - text: Started.
      - text: Still here.
      - text: Winter is still open.
    researcher.plan:
      - delay: 5
        output:
          parts:
            - {question: "In summer?", query: ferry summer, words: [summer]}
            - {question: "In winter?", query: ferry winter, words: [winter]}
    researcher.extract:
      - when: "In summer?"
        output:
          findings:
            - {quote: Ferries run hourly in summer., claim: They are hourly in summer.}
            - {quote: Ferries run all night long., claim: They run at night.}
      - when: "In winter?"
        output: {findings: [{quote: Ferries run hourly in summer., claim: They stop in winter.}]}
    researcher.verify: [{when: are hourly, output: true}, {when: stop in winter, output: false}]
    researcher.write:
      - output:
          paragraphs:
            - {text: "Hourly in summer [7] https://made-up.example/page.", findings: [1, 7]}
            - {text: They are free., findings: [9]}
  tools:
    web.search:
      - value: {results: [{title: Times, url: "https://ferry.example/times", snippet: ""}]}
      - value: {results: [{title: Times, url: "https://ferry.example/times", snippet: ""}]}
    web.fetch: [{value: "# Times\n\n[Ferries](/boats) run **hourly**\nin summer."}]
  expect:
    emits:
      - Started.
      - Still here.
      - |-
        Hourly in summer. [1]

        ### Sources

        1. <https://ferry.example/times>: “Ferries run hourly in summer.”

        ### Limits

        - Nothing was found on: In winter?
        - Findings left out because their source did not bear them out: 2.
        - Paragraphs left out for citing nothing: 1.
      - Winter is still open.
    calls:
      - {name: runtime.ui.publish, input: {data: {stage: Planning}}}
      - {name: runtime.ui.publish, input: {data: {stage: Done}}}

- name: without a search service it reads what it was given, and says so
  run: researcher.study
  input: {question: "What is the fare?", sources: [fares.txt, "https://ferry.example/gone"]}
  files: {fares.txt: A single fare is 4 crowns.}
  replies:
    researcher.plan: &plan [{output: {parts: [{question: "What is the fare?", query: ferry fare, words: [fare]}]}}]
    researcher.extract: &extract [{output: {findings: [{quote: A single fare is 4 crowns., claim: It is 4 crowns.}]}}]
    researcher.verify: [{output: true}]
    researcher.write: &write [{output: {paragraphs: [{text: Four crowns., findings: [1]}]}}]
  tools:
    web.search: [{error: No search service is set up., code: not_configured}]
    web.fetch: [{error: It answered 404., code: http_error}]
  expect:
    contains: ["Four crowns. [1]", "1. fares.txt:", rests on the given sources, "Could not use https://ferry.example/gone"]

- name: with no service and no sources it reads the workspace
  run: researcher.study
  input: {question: "What is the fare?"}
  files: {notes/fares.md: A single fare is 4 crowns.}
  replies: {researcher.plan: *plan, researcher.extract: *extract, researcher.verify: [{output: true}], researcher.write: *write}
  tools:
    web.search: [{error: No search service is set up., code: not_configured}]
    files.search: [{value: {files: [notes/fares.md], more: false}}]
  expect:
    contains: ["1. notes/fares.md:1:", "rests on the workspace's documents"]

- name: writes no answer when nothing is found
  run: researcher.study
  input: {question: "What is the fare?", sources: [missing.txt], search: false}
  replies: {researcher.plan: *plan}
  expect:
    contains: [I found no answer, Could not use missing.txt]
    path: [researcher.study, researcher.plan, researcher.report]

- name: a failed plan shows on the panel
  run: researcher.study
  input: {question: "What is the fare?"}
  replies: {researcher.plan: [{error: overloaded}]}
  expect:
    error: overloaded
    calls: [{name: runtime.ui.publish, input: {data: {stage: Failed}}}]
