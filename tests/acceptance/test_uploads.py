from uuid import uuid4

import psycopg

from tests.harness.staff_session import StaffSession
from tests.harness.waiting import wait_until

ROWS = 12_000


def test_an_upload_outlives_its_worker(stack, api):
    late = api.user()["userId"]
    user_ids = [uuid4().hex for _ in range(ROWS)]
    content = "\n".join(["userId", *user_ids, late, user_ids[0]])

    with psycopg.connect(stack.status["databaseUrl"]) as holder:
        # The last batch cannot be saved while this person is locked.
        holder.execute("SELECT FROM notifier_recipient WHERE user_id = %s FOR UPDATE", [late])
        pk = StaffSession(stack).upload(content)

        def progress():
            query = "SELECT state, counts, starts FROM notifier_upload WHERE id = %s"
            return stack.sql(query, [pk])[0]

        wait_until(lambda: progress()[1].get("created") == 10_000)
        stack.signal("housekeeping")
    wait_until(lambda: progress()[0] != "running")

    counts = {"created": ROWS, "updated": 1, "duplicates": 1, "opted out": 0}
    assert progress() == ("finished", counts, 2)
