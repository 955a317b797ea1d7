"""What is stored of the histories that clients resend."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agent_memory.server import Upstream
from tests.endpoint.helpers import history, result, sessions, withdrawn
from tests.endpoint.upstream import answer, calling, whole

LONG = "That is a reply long enough to be in no other conversation."
named_or_not = pytest.mark.parametrize("options", [{}, {"session": "trip"}], ids=["unnamed", "named"])


def converse(api, upstream, *turns, window=None, **options):
    """Send each of the user's turns with the history before it, and have the upstream give the next."""
    for end in range(1, len(turns), 2):
        upstream.answers.append(turns[end])
        api.say(*history(*turns[:end])[-(window or end) :], **options)


def together(upstream, replies, *calls):
    """Make the calls so that all are under way before any is answered."""
    barrier = threading.Barrier(len(calls), timeout=20)
    upstream.answers += [lambda _, reply=reply: (barrier.wait(), reply)[1] for reply in replies]
    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(call) for call in calls]]


@named_or_not
@pytest.mark.parametrize("window", [None, 2, 3, 4])
def test_each_message_is_stored_once_however_the_history_is_trimmed(api, upstream, user, window, options):
    turns = ["Hi", "Hello", "Go on", "OK.", "Go on", "OK.", "Go on", "OK.", "Thanks", "Bye"]
    converse(api, upstream, *turns, window=window, memory=options)
    assert (sessions(user), withdrawn(user)) == ([turns], [])


def test_a_named_session_takes_a_client_that_sends_only_its_latest_message(api, upstream, user):
    turns = ["Hi", "Hello", "Yes", "OK.", "No", "Fine.", "Yes", "Good.", "Yes", "Again?"]
    converse(api, upstream, *turns, window=1, headers={"X-Memory-Session": "caf%C3%A9"})
    assert [message.content for message in user.messages("café")] == turns


def test_a_history_from_before_the_endpoint_is_stored_without_its_instructions(api, user):
    instructions = [{"role": "system", "content": "Be brief."}, {"role": "developer", "content": "Be kind."}]
    api.say(*instructions, "I live in Oslo.", "Noted.", "Thanks")
    assert sessions(user) == [["I live in Oslo.", "Noted.", "Thanks", "OK."]]


def test_conversations_that_begin_alike_stay_apart(api, user):
    for turns in (["Hi"], ["Hi"], ["Hi", "OK.", "Cats"], ["Hi"], ["Hi", "OK.", "Dogs"], ["Hi", "OK.", "Cats"]):
        api.say(*turns)
    api.say("Hi", "OK.", "Dogs", "OK.", "Rex")
    cats = ["Hi", "OK.", "Cats", "OK."]
    assert (sessions(user), withdrawn(user)) == ([cats, cats, ["Hi", "OK.", "Dogs", "OK.", "Rex", "OK."]], [])


def test_conversations_that_differ_only_in_their_opening_stay_apart(api, user):
    for rest in ([], ["OK.", "Go on"], ["OK.", "Go on", "OK.", "More"]):
        for opening in ("Cats", "Dogs"):
            api.say(opening, *rest)
    assert sessions(user) == [[opening, "OK.", "Go on", "OK.", "More", "OK."] for opening in ("Cats", "Dogs")]


@pytest.mark.parametrize("replies", [["One", "Two", "Three"], ["Same"] * 3])
def test_conversations_with_the_same_words_at_the_same_time_stay_apart(api, upstream, user, replies):
    given = together(upstream, replies, *[lambda: api.say("Hi")] * 3)
    together(upstream, ["Done"] * 3, *(lambda reply=reply: api.say("Hi", reply, "Go on") for reply in given))
    assert (sessions(user), withdrawn(user)) == (sorted(["Hi", reply, "Go on", "Done"] for reply in replies), [])


def test_the_examples_that_open_every_conversation_are_stored_once(api, user):
    examples = ["Example 1", "Answer 1", "Example 2", "Answer 2"]
    for turns in (["Cats"], ["Dogs"], ["Dogs", "OK.", "Rex"], ["Cats", "OK.", "Tom"]):
        api.say(*examples, *turns)
    assert sessions(user) == [["Dogs", "OK.", "Rex", "OK."], [*examples, "Cats", "OK.", "Tom", "OK."]]


def test_conversations_under_one_name_cost_each_other_nothing(api, user):
    for turns in (["Cats"], ["Dogs"], ["Cats", "OK.", "Tom"], ["Dogs", "OK.", "Rex"], ["Cats"]):
        api.say(*turns, memory={"session": "web"})
    assert [m.content for m in user.messages("web") if m.role == "user"] == ["Cats", "Dogs", "Tom", "Rex", "Cats"]


@named_or_not
def test_a_regenerated_reply_is_withdrawn_and_comes_back_if_it_is_chosen(api, upstream, user, options):
    converse(api, upstream, "Hi", "Hello", "A joke?", "First", memory=options)
    upstream.answers = ["Second"]
    api.say("Hi", "Hello", "A joke?", memory=options)
    assert (sessions(user), withdrawn(user)) == ([["Hi", "Hello", "A joke?", "Second"]], ["First"])
    api.say("Hi", "Hello", "A joke?", "First", "Ha", memory=options)
    assert (sessions(user), withdrawn(user)) == ([["Hi", "Hello", "A joke?", "First", "Ha", "OK."]], ["Second"])


@named_or_not
def test_an_edit_withdraws_the_old_branch_until_the_client_returns_to_it(api, upstream, user, options):
    old = ["Hi", "Hello", "I live in Oslo.", "Cold!", "Very", "Brr"]
    converse(api, upstream, *old, memory=options)
    api.say("Hi", "Hello", "I live in Lima.", memory=options)
    assert "Oslo" not in upstream.prompt
    assert (sessions(user), withdrawn(user)) == ([["Hi", "Hello", "I live in Lima.", "OK."]], old[2:])
    api.say(*old, "Bye", memory=options)
    assert (sessions(user), withdrawn(user)) == ([[*old, "Bye", "OK."]], ["I live in Lima.", "OK."])


def test_an_edit_far_back_in_a_long_conversation_is_found(api, upstream, user):
    converse(api, upstream, "Hi", "Hello")
    lines = [f"Line {n}" for n in range(301)]
    api.say("Hi", "Hello", *lines[:151])
    api.say("Hi", "Hello", *lines[:151], "OK.", *lines[152:])
    api.say("Hi", "Hello", "Start again")
    assert sessions(user) == [["Hi", "Hello", "Start again", "OK."]]


def test_what_the_user_withdrew_is_not_restored_by_a_resent_history(api, upstream, user):
    turns = ["Hi", "Hello", "I see a therapist.", "Noted."]
    converse(api, upstream, *turns)
    user.withdraw(user.messages()[2].id)
    api.say("Hi", "Hello", "Something else")
    api.say(*turns, "Bye")
    assert withdrawn(user)[:2] == turns[2:] and sessions(user)[0][-2:] == ["Bye", "OK."]


@pytest.mark.parametrize("stream", [False, True])
def test_of_several_choices_the_one_that_the_client_goes_on_with_is_kept(api, upstream, user, stream):
    upstream.answers = [lambda request: answer(request, "Red", "Green", "Blue")]
    api.call("A colour?", n=3, stream=stream)
    assert sessions(user) == [["A colour?", "Red"]]
    api.say("A colour?", "Blue", "Why?")
    assert (sessions(user), withdrawn(user)) == ([["A colour?", "Blue", "Why?", "OK."]], ["Red"])


@named_or_not
def test_a_retry_after_a_failure_stores_the_message_once(api, upstream, user, options):
    failure = whole({"error": {"message": "Busy."}}, 503, **{"retry-after-ms": "1"})
    client = api.client(max_retries=2)
    for turns in (["Hi"], ["Hi", "OK.", "Again"]):
        upstream.answers = [failure, failure]
        client.chat.completions.create(
            model="m", user=user.id, messages=history(*turns), extra_body={"memory": options}
        )
    assert (len(upstream.requests), sessions(user)) == (6, [["Hi", "OK.", "Again", "OK."]])


def test_a_retry_after_a_reply_that_never_arrived_is_not_another_conversation(api, upstream, user):
    upstream.answers = ["Lost", "Hello"]
    for attempt in "01":
        api.say("Hi", headers={"X-Stainless-Retry-Count": attempt})
    assert (sessions(user), withdrawn(user)) == ([["Hi", "Hello"]], ["Lost"])


def test_a_client_may_drop_or_shorten_old_tool_rounds(api, upstream, user):
    upstream.answers = [calling("weather", city="Oslo"), "Sunny."]
    call = api.say("Weather?")
    api.say("Weather?", call, result(call, "20 degrees"))
    api.say("Weather?", call, result(call, "[cleared]"), "Sunny.\n", "Thanks")
    api.say("Weather?", "Sunny.", "Thanks", "OK.", "Bye")
    assert sessions(user) == [["Weather?", "", "20 degrees", "Sunny.", "Thanks", "OK.", "Bye", "OK."]]
    assert user.messages()[1].tool_calls[0].args == {"city": "Oslo"}


def test_a_client_may_add_retrieved_text_to_its_latest_message_only(api, upstream, user):
    upstream.answers = [f"{LONG} 1", f"{LONG} 2"]
    api.say("Use this page.\nWho?")
    api.say("Who?", f"{LONG} 1", "Use that page.\nWhen?")
    api.say("Who?", f"{LONG} 1", "When?", f"{LONG} 2", "Thanks")
    assert ([len(session) for session in sessions(user)], withdrawn(user)) == ([6], [])


def test_a_client_may_replace_old_turns_with_a_summary(api, upstream, user):
    converse(api, upstream, "Hi", "Hello", "Cats?", LONG)
    api.say("We said hello.", {"role": "user", "content": "Cats?"}, LONG, "Dogs?")
    api.say("We said hello.", {"role": "user", "content": "Cats?"}, LONG, "Dogs?", "OK.", "Bye")
    assert sessions(user) == [["Hi", "Hello", "Cats?", LONG, "We said hello.", "Dogs?", "OK.", "Bye", "OK."]]


@named_or_not
@pytest.mark.parametrize("place", [0, 2, 4])
def test_a_forgotten_message_is_not_stored_again(api, upstream, user, place, options):
    turns = ["One", "Reply 1", "Two", "Reply 2", "Three", "Reply 3"]
    converse(api, upstream, *turns, memory=options)
    user.forget(user.messages()[place].id)
    api.say(*turns, "Four", memory=options)
    assert sessions(user) == [[*turns[:place], *turns[place + 2 :], "Four", "OK."]]


@named_or_not
@pytest.mark.parametrize("place", [2, 4])
@pytest.mark.parametrize("also", [None, "the turn before", "the session"])
def test_a_forgotten_message_is_not_stored_again_when_its_reply_is_regenerated(
    api, upstream, user, place, also, options
):
    turns = ["One", "Reply 1", "Two", "Reply 2", "Three", "Reply 3"]
    converse(api, upstream, *turns, memory=options)
    stored = user.messages()
    user.forget(stored[place].id)
    if also:
        user.forget_session(stored[0].session) if also == "the session" else user.forget(stored[place - 2].id)
    api.say(*turns, "Four", memory=options)
    upstream.answers = [repeat := f"You said {turns[place]}"]
    api.say(*turns[: place + 1], memory=options)
    api.say(turns[place], repeat, "Five", memory=options)
    assert not [m for m in user.messages() if turns[place] in m.content]


@named_or_not
@pytest.mark.parametrize("greeting", ["Hello", "Hello again"])
def test_a_forgotten_conversation_can_be_held_again_word_for_word(api, upstream, user, greeting, options):
    converse(api, upstream, "Hi", "Hello", "I like tea.", "Noted.", memory=options)
    user.forget_session(user.sessions()[0].name)
    converse(api, upstream, *(again := ["Hi", greeting, "I like tea.", "Noted.", "Bye", "OK."]), memory=options)
    assert sessions(user) == [again]


@named_or_not
@pytest.mark.parametrize("greeting", ["Hello", "Hello again"])
def test_a_message_forgotten_in_one_conversation_can_be_said_in_its_twin(api, upstream, user, greeting, options):
    converse(api, upstream, "Hi", "Hello", "I like tea.", "Noted.", memory=options)
    converse(api, upstream, "Hi", greeting, memory=options)
    user.forget(user.messages()[2].id)
    api.say("Hi", greeting, "I like tea.", memory=options)
    assert [m.content for m in user.messages() if not m.withdrawn_at][-4:] == ["Hi", greeting, "I like tea.", "OK."]


@pytest.mark.parametrize("whole_session", [False, True])
def test_a_forgotten_question_can_be_asked_again_after_the_apps_examples(api, user, whole_session):
    api.say("Example", "Answer", "My balance?")
    asked = user.messages()[2]
    user.forget_session(asked.session) if whole_session else user.forget(asked.id)
    api.say("Example", "Answer", "My balance?")
    assert [message.content for message in user.messages()][-2:] == ["My balance?", "OK."]


@pytest.mark.parametrize("whole_session", [False, True])
@pytest.mark.parametrize("reply", ["Part {}", "Done."])
def test_words_that_a_user_keeps_saying_are_stored_after_one_is_forgotten(api, upstream, user, reply, whole_session):
    turns = ["A story", reply.format(1), "Go on", reply.format(2), "Go on", reply.format(3)]
    converse(api, upstream, *turns)
    last = user.messages()[4]
    user.forget_session(last.session) if whole_session else user.forget(last.id)
    api.say(*turns, "Go on")
    assert sessions(user) == [[*([] if whole_session else turns[:4]), "Go on", "OK."]]


@pytest.mark.parametrize("before", [[], ["Hi", "Hello"]])
def test_a_forgotten_message_that_got_no_answer_stays_out_when_the_client_keeps_it(api, upstream, user, before):
    converse(api, upstream, *before)
    upstream.answers = [whole({"error": {}}, 500)]
    api.call(*before, "A secret")
    user.forget(user.messages()[-1].id)
    api.say(*before, "A secret", {"role": "user", "content": "Are you there?"})
    assert sessions(user) == [[*before, "Are you there?", "OK."]]


def test_a_forgotten_session_is_not_stored_again_but_its_words_can_be_said_anew(api, upstream, user):
    turns = ["Hi", "Hello", "I like tea.", "Noted."]
    converse(api, upstream, *turns)
    user.forget_session(user.sessions()[0].name)
    api.say(*turns, "Bye")
    api.say(*turns, "Bye", "OK.", "I like tea.")
    assert sessions(user) == [["Bye", "OK.", "I like tea.", "OK."]]


@pytest.mark.parametrize("removal", ["forget", "withdraw"])
def test_a_reply_that_a_removal_overtook_stays_out_even_when_it_is_resent(api, upstream, user, removal):
    fact = user.remember("Has a cat named Tom")
    upstream.answers = [lambda _: (getattr(user, removal)(fact.id), "Your cat is Tom.")[1]]
    reply = api.say("My cat's name?")
    api.say("My cat's name?", reply, "Thanks")
    assert reply["content"] == "Your cat is Tom."
    assert sessions(user) == [["My cat's name?", "Thanks", "OK."]]
    assert ("Your cat is Tom." in withdrawn(user)) == (removal == "withdraw")


def test_a_failed_turn_that_the_client_drops_stays_in_use_and_owns_no_later_reply(api, upstream, user):
    converse(api, upstream, "Hi", "Hello", "A joke?", "First")
    upstream.answers = [whole({"error": {}}, 500), "Second"]
    api.call("Hi", "Hello", "A joke?", "First", "I am allergic to peanuts.")
    api.say("Hi", "Hello", "A joke?")
    assert sessions(user) == [["Hi", "Hello", "A joke?", "I am allergic to peanuts.", "Second"]]
    user.forget(user.messages()[2].id)
    assert [message.content for message in user.messages()] == ["Hi", "Hello", "I am allergic to peanuts."]


def test_a_lone_message_that_a_named_session_repeats_is_new_unless_it_is_a_retry(api, upstream, user):
    upstream.answers = ["One", "Lost", "Two"]
    for attempt in "001":
        api.say("A joke?", memory={"session": "fun"}, headers={"X-Stainless-Retry-Count": attempt})
    assert (sessions(user), withdrawn(user)) == ([["A joke?", "One", "A joke?", "Two"]], ["Lost"])


@named_or_not
def test_an_edit_in_place_withdraws_only_what_it_replaces(api, upstream, user, options):
    turns = ["Hi", "Hello", "I live in Oslo.", "Noted.", "I see a therapist.", "I see.", "I like tea.", "Good."]
    converse(api, upstream, *turns, memory=options)
    user.withdraw(user.messages()[4].id)
    edited = [*turns[:2], "I live in Lima.", *turns[3:]]
    api.say(*edited, "More", memory=options)
    api.say(*edited, "More", "OK.", "Bye", memory=options)
    assert withdrawn(user) == turns[2:6]
    assert sessions(user) == [[*turns[:2], *turns[6:], *edited[2:4], "More", "OK.", "Bye", "OK."]]


@pytest.mark.parametrize("gone, kept", [("Cats", "Dogs"), ("Dogs", "Cats")])
def test_forget_takes_the_right_reply_of_two_turns_at_once(api, upstream, user, gone, kept):
    options = {"memory": {"session": "pets"}}
    upstream.answers = ["Hello", lambda _: (api.say("Hi", "Hello", "Dogs", **options), "On Cats")[1], "On Dogs"]
    api.say("Hi", **options)
    api.say("Hi", "Hello", "Cats", **options)
    assert sessions(user) == [["Hi", "Hello", "Cats", "Dogs", "On Dogs", "On Cats"]]
    user.forget(next(message.id for message in user.messages() if message.content == gone))
    assert sessions(user) == [["Hi", "Hello", kept, f"On {kept}"]]


@pytest.mark.parametrize("window", [1, 2])
def test_a_forgotten_opening_can_be_said_later_by_a_client_that_trims(api, upstream, user, window):
    options = {"memory": {"session": "trip"}}
    converse(api, upstream, "Hi", "Hello", "Cats?", "Yes.", window=window, **options)
    user.forget(user.messages()[0].id)
    api.say(*history("Hi", "Hello", "Cats?", "Yes.", "Hi")[-window:], **options)
    assert sessions(user) == [["Cats?", "Yes.", "Hi", "OK."]]


def test_a_decorated_message_that_is_forgotten_while_it_is_answered_stays_out(api, upstream, user):
    upstream.answers = ["Hello", lambda _: (user.forget(user.messages()[-1].id), "Dr Quux, noted.")[1]]
    api.say("Hi")
    reply = api.say("Hi", "Hello", "I see Dr Quux.\n\nAnswer briefly.")
    api.say("Hi", "Hello", "I see Dr Quux.", reply, "Bye")
    assert sessions(user) == [["Hi", "Hello", "Bye", "OK."]]


def test_a_stock_reply_joins_no_conversations_and_bars_no_question(api, user):
    api.say("Hi")
    api.say("Hi", "OK.", "A secret")
    user.forget(user.messages()[2].id)
    api.say("Cats", "OK.", "Dogs", "OK.", "Rex")
    assert sessions(user) == [["Cats", "OK.", "Dogs", "OK.", "Rex", "OK."], ["Hi", "OK."]]


def test_a_reply_does_not_bring_back_an_erased_user(api, upstream, user):
    upstream.answers = [lambda _: (user.erase(), "Goodbye.")[1]]
    api.say("Erase me")
    assert user.id not in api.memory.users()


def test_tool_rounds_see_one_context_until_something_is_forgotten(api, upstream, user):
    fact = user.remember("Lives in Oslo", pinned=True)
    upstream.answers = [calling("weather"), calling("clock"), "Sunny in Oslo."]
    turns = ["Weather?", api.say("Weather?")]
    user.remember("Has an umbrella", pinned=True)
    turns += [result(turns[-1], "Sunny")]
    turns += [api.say(*turns)]
    first, second = (request["messages"][0]["content"] for request in upstream.requests)
    assert "Oslo" in first and first == second and len(user.retrievals()) == 1
    user.forget(fact.id)
    turns += [result(turns[-1], "Noon in Oslo")]
    turns += [api.say(*turns)]
    assert "Oslo" not in upstream.requests[-1]["messages"][0]["content"]
    api.say(*turns, "Thanks")
    assert sessions(user) == [["Weather?", "", "Sunny", "", "Thanks", "OK."]]


def test_a_conversation_goes_on_through_another_server_on_postgresql(serve, open_memory, servers, upstream):
    one, other = (serve(open_memory(storage=servers), upstream=Upstream(upstream.url)) for _ in range(2))
    one.say("Hi")
    other.say("Hi", "OK.", "Cats")
    one.say("Hi", "OK.", "Dogs")
    other.say("Hi", memory={"session": "named"})
    assert sessions(one.memory.user("alex")) == [["Hi", "OK."], ["Hi", "OK.", "Dogs", "OK."]]


def test_a_reply_keeps_the_context_that_the_upstream_was_sent(api, upstream, user):
    user.remember("Is allergic to peanuts", pinned=True)
    api.say("Any snack ideas?")
    kept = user.context_of(user.messages()[-1].id)
    assert "peanuts" in kept.context.text and kept.context.text in upstream.requests[-1]["messages"][-1]["content"]
