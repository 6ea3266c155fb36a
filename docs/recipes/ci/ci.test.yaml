- name: gives the address of its webhook
  expect: {contains: [/hooks/]}

- name: comments on the commit of a failed run
  run: ci_report
  input:
    body:
      action: completed
      repository: {url: https://api.github.com/repos/o/r}
      workflow_run:
        name: Tests
        conclusion: failure
        head_branch: main
        head_sha: abc123
        head_commit: {message: Round prices down}
        jobs_url: https://api.github.com/repos/o/r/actions/runs/7/jobs
  tools:
    web.request:
      - value:
          status: 200
          body:
            jobs:
              - {name: lint, conclusion: success, steps: []}
              - {name: unit, conclusion: failure, steps: [{name: pytest, conclusion: failure}]}
      - value: {status: 201, body: {}}
  replies:
    ci_explain: [{text: Look at the rounding.}]
  expect:
    calls:
      - {name: ci_explain, input: {failed: [{job: unit, steps: [pytest]}]}}
      - name: web.request
        input:
          method: POST
          url: https://api.github.com/repos/o/r/commits/abc123/comments
          json: {body: Look at the rounding.}
          auth: github
    emits: [Tests failed on main.]

- name: passes over a run that succeeded
  run: ci_report
  input: {body: {action: completed, workflow_run: {conclusion: success}}}
  expect: {calls: [], emits: []}
