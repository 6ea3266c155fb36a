- name: watches the inbox
  expect:
    calls: [{name: runtime.trigger.create, input: {files: inbox/*}}]

- name: moves each file to its kind, and replaces none
  run: sort_files
  input: {paths: [inbox/may.txt, inbox/lease.txt]}
  files:
    inbox/may.txt: "Amount due: 40"
    inbox/lease.txt: The tenant agrees
    sorted/contracts/lease.txt: An older lease
  grants: [files.move]
  replies:
    sort_kind:
      - {when: Amount due, output: invoices}
      - {when: tenant, output: contracts}
  expect:
    emits: [Moved may.txt to sorted/invoices/may.txt., Left lease.txt]
    files:
      sorted/invoices/may.txt: "Amount due: 40"
      sorted/contracts/lease.txt: An older lease
      inbox/lease.txt: The tenant agrees
