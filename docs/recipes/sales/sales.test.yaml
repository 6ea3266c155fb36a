- name: watches for files of sales
  expect:
    calls: [{name: runtime.trigger.create, input: {files: sales/*.csv}}]

- name: reports the totals of a file
  run: sales_report
  input: {paths: [sales/may.csv]}
  tools:
    totals: [{value: {north: 30, south: 5}}]
  replies:
    sales_report:
      - calls: [{name: totals, input: {path: sales/may.csv}}]
      - text: The north sold six times as much.
  expect:
    calls: [{name: totals, input: {path: sales/may.csv}}]
    emits: [six times]
