"""Agents, shared memories and filters, on every backend."""

from datetime import timedelta

import pytest

from agent_memory import ConflictError, NotFoundError
from agent_memory.runtime import clock


@pytest.fixture
def support(memory):
    return memory.user("alex", agent="support", shared=["acme"])


@pytest.fixture
def sales(memory):
    return memory.user("alex", agent="sales")


def texts(found):
    return {getattr(each, "text", None) or each.content for each in found}


def test_an_agent_sees_its_own_and_the_common_memories(memory, alex, support, sales):
    alex.add("The parcel goes to Denver.")
    [private] = support.add("The parcel arrived broken.")
    fact = support.remember("Complained about a parcel")
    sales.add("The parcel offer was declined.")

    assert texts(sales.recall("parcel")) == {"The parcel goes to Denver.", "The parcel offer was declined."}
    assert texts(sales.messages()) == texts(sales.recall("parcel"))
    assert {hit.agent for hit in alex.recall("parcel")} == {None, "support", "sales"}
    assert (alex.agents(), sales.agents()) == (["sales", "support"], ["sales"])
    assert (sales.status().messages, sales.status().facts, sales.facts()) == (2, 0, [])
    for call in (sales.get, sales.forget, sales.withdraw, sales.restore):
        for hidden in (private, fact):
            with pytest.raises(NotFoundError):
                call(hidden.id)
    with pytest.raises(ConflictError):
        sales.add({"role": "user", "content": private.content, "id": private.id})


def test_an_agents_version_of_a_fact_replaces_the_common_one_for_it_alone(alex, support, sales):
    denver = alex.remember("Home is Denver", key="home", pinned=True)
    boston = support.remember("Home is Boston", key="home")

    assert texts(support.facts()) == texts(alex.facts()) == {"Home is Boston"}
    assert texts(support.context("Hello").hits) == {"Home is Boston"}
    assert sales.facts() == sales.history(denver.id) == [denver]
    assert texts(sales.recall("home")) == {"Home is Denver"}
    assert [fact.id for fact in support.history(boston.id)] == [denver.id, boston.id]

    alex.remember("Home is Paris", key="home")
    assert texts(support.recall("home")) == texts(sales.recall("home")) == {"Home is Paris"}


def test_erasing_through_an_agent_takes_only_what_it_recorded(memory, alex, support, sales):
    for handle in (alex, support, sales):
        handle.add(f"Said to {handle.agent}")
        handle.remember(f"Known to {handle.agent}")
        handle.items.put(("notes",), "one", {"by": handle.agent})
    memory.shared("acme").add_knowledge("Returns take 14 days.")

    gone = support.erase()

    assert (len(gone.messages), len(gone.facts), len(gone.items)) == (1, 1, 1)
    assert alex.agents() == ["sales"]
    assert texts(alex.facts()) == {"Known to None", "Known to sales"}
    assert support.items.get(("notes",), "one").value == {"by": None}
    alex.erase()
    assert (memory.users(), memory.shared_names()) == ([], ["acme"])
    assert texts(support.recall("returns")) == {"Returns take 14 days."}


def test_forgetting_a_common_message_takes_what_any_agent_made_of_it_and_reports_only_its_own(alex, support, sales):
    [said] = alex.add("I have a dog named Rex.")
    fact = support.remember("Has a dog", sources=[said.id])

    gone = sales.forget(said.id)

    assert (gone.messages, gone.facts) == ((said.id,), ())
    with pytest.raises(NotFoundError):
        alex.get(fact.id)


def test_a_shared_memory_is_ranked_with_the_users_own_and_cited(memory, alex, support):
    acme = memory.shared("acme")
    policy = acme.add_knowledge("Returns are free for 14 days.", key="returns", metadata={"region": "eu"})
    support.add("My last returns were never refunded.")

    context = support.context("How do returns work?")

    assert {(hit.shared, hit.agent) for hit in context.hits} == {("acme", None), (None, "support")}
    assert "Shared by acme" in context.text
    assert "source: returns] Returns are free" in context.text
    assert support.get(policy.id) == policy
    assert [hit.shared for hit in alex.recall("returns")] == [None]
    with pytest.raises(NotFoundError):
        support.forget(policy.id)


def test_a_shared_memory_is_not_the_user_with_that_id(memory):
    memory.shared("acme").remember("Ships on Mondays")
    memory.user("acme").remember("Likes Mondays")

    assert (memory.users(), memory.shared_names()) == (["acme"], ["acme"])
    assert texts(memory.user("alex", shared="acme").recall("Mondays")) == {"Ships on Mondays"}
    memory.user("acme").erase()
    assert texts(memory.shared("acme").facts()) == {"Ships on Mondays"}


def test_a_maximum_age_takes_conversations_but_not_a_shared_handbook(open_memory, monkeypatch):
    memory = open_memory(max_age=timedelta(days=30))
    acme = memory.shared("acme")
    acme.add_knowledge("Returns take 14 days.")
    acme.add("Returns were slow this week.")

    later = clock.now() + timedelta(days=31)
    monkeypatch.setattr(clock, "now", lambda: later)
    memory.purge()

    assert texts(acme.recall("returns")) == {"Returns take 14 days."}


def test_filters_apply_before_ranking_to_every_kind(memory, support):
    support.add([f"My order {n} is late." for n in range(150)], metadata={"channel": "chat"})
    mailed = support.add(["The box was wet.", "Thanks again."], session="mail", metadata={"channel": "email"})
    fact = support.remember("Got a wet box", sources=[mailed[0].id])
    steps = support.save_procedure("Drying", ["Wait"], metadata={"channel": "email"})
    text = memory.shared("acme").add_knowledge("Write to us.", metadata={"channel": "email"})
    support.remember("Orders are late", pinned=True)

    def found(**filters):
        return {hit.id for hit in support.recall("My order is late", k=5, **filters)}

    assert found(where={"channel": "email"}) == {mailed[1].id, fact.id, steps.id, text.id}
    assert found(where={"channel": "email"}, kinds=["message"]) == {message.id for message in mailed}
    assert found(session="mail") == {mailed[1].id, fact.id}
    assert found(since=mailed[1].at, until=fact.at) == {mailed[1].id}
    shown = support.context("What about the wet box?", where={"channel": "email"}).hits
    assert shown
    assert all(hit.metadata == {"channel": "email"} for hit in shown)


def test_an_apps_own_type_is_stored_and_an_sdks_is_not(support):
    given = [{"role": "user", "content": "It broke.", "type": kind} for kind in ("complaint", "message", "human")]
    assert [message.metadata for message in support.add(given)] == [{"type": "complaint"}, {}, {}]
