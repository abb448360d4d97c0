"""promptfoo's tests as cases."""


def test_promptfoo_assertions_become_checks_and_a_rubric(read):
    text = """
defaultTest: {assert: [{type: not-icontains, value: sorry}]}
tests:
  - vars: {query: 'Capital?', city: Lyon}
    assert:
      - {type: contains, value: "{{ city }}"}
      - {type: contains-any, value: [1, two]}
      - {type: llm-rubric, value: Is brief.}
"""
    [case] = read("a.yaml", text)
    assert (case.question, case.judge) == ("Capital?", "Is brief.")
    replies = ["Lyon, two", "lyon, two", "Lyon", "Sorry, Lyon 1"]
    assert [all(check.passes(r) for check in case.checks) for r in replies] == [
        True,
        False,
        False,
        False,
    ]
    [case] = read("a.csv", "text,__expected1,__expected2\nCapital?,icontains: lyon,Note: Lyon")
    assert [(c.type, c.value) for c in case.checks] == [
        ("icontains", "lyon"),
        ("equals", "Note: Lyon"),
    ]
