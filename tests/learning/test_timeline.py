from datetime import UTC, datetime
from itertools import count

from hypothesis import given, settings
from hypothesis import strategies as st

STATEMENTS = st.lists(
    st.tuples(st.sampled_from(["home", "job"]), st.sampled_from("ABC"), st.integers(1, 5)), max_size=7
)


def day(number):
    return datetime(2023, 5, number, tzinfo=UTC)


def timeline(user):
    histories = {fact.key: user.history(fact.id) for fact in user.facts()}
    return {key: [(f.text, f.at, f.until, f.mentions) for f in versions] for key, versions in histories.items()}


def test_any_order_of_arrival_of_keyed_facts_gives_the_same_timeline(open_memory):
    memory, ids = open_memory(), count()

    @settings(max_examples=15)
    @given(STATEMENTS.flatmap(lambda statements: st.tuples(st.just(statements), st.permutations(statements))))
    def check(orders):
        users = [memory.user(str(next(ids))) for _ in orders]
        for user, order in zip(users, orders, strict=True):
            for key, value, number in order:
                user.remember(f"{key} {value}", key=key, at=day(number))
        assert timeline(users[0]) == timeline(users[1])
        for today in (2, 5):
            latest = {key: at for key, _, at in sorted(orders[0], key=lambda s: s[2]) if at <= today}
            facts = users[1].facts(as_of=day(today))
            assert sorted(fact.key for fact in facts) == sorted(latest)
            assert all((fact.key, fact.text[-1], latest[fact.key]) in orders[0] for fact in facts)
        for user in users:
            user.erase()

    check()
