"""The examples of the page on transactions."""

from support.pages import examples_of, run_python


def test_the_counter_counts_and_the_label_stays(store):
    run_python(examples_of("docs/transactions.md", "python"))
    store.refresh()
    assert (store.read("counter"), store.stat("done/a.txt").attributes) == (b"1", {"checked": True})
