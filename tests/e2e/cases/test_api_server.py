"""What the in-memory cluster is held to is what a real one does.

host/cluster/src/memory/tests.rs runs the same writes in memory, against the same answers.
"""

from api_server_tables import ANSWERS, TABLE, WRITES, Client, answers, table
from testbed import eventually, load


def test_the_tables_of_built_in_kinds_and_of_answers_are_current(testbed):
    api, remedy = testbed.new_cluster().api, "run `make api-server-tables`"
    assert table(api).splitlines() == TABLE.read_text().splitlines(), remedy
    assert answers(api).splitlines() == ANSWERS.read_text().splitlines(), remedy


def test_the_real_collector_does_what_the_table_says(api, namespace):
    client = Client(api, namespace)
    for row in load(WRITES)[0]["garbage"]:
        if "becomes" in row:
            eventually(lambda row=row: client.answer(row) == row["becomes"], str(row))
        else:
            assert client.answer(row) == {}, row
