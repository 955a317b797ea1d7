import json

import pytest

from tests.learning.script import entity, fact, procedure, said, teach, texts


def conversation(turns):
    """Turns alternate, and the last is the user's."""
    turns = [turns] if isinstance(turns, str) else turns
    return [said(words, role="user" if (len(turns) - n) % 2 else "assistant") for n, words in enumerate(turns)]


@pytest.mark.parametrize(
    ("turns", "statement"),
    [
        ("Just moved to Denver!", "The user lives in Denver."),
        ("I'm off to do some taekwondo", "The user practises taekwondo."),
        ("I have two kids", "The user has 2 kids."),
        ("My budget is $5k", "The user's budget is $5,000."),
        ("I don't eat pork", "The user avoids pork."),
        ("I ran the marathon yesterday", "The user ran a marathon on 9 May 2023."),
        ("I use a password manager", "The user uses a password manager."),
        ("The secret is butter in my pancakes", "The user's secret for pancakes is butter."),
        ("My order number is 1234567890123", "The user's order number is 1234567890123."),
        ("My name is Alex", "The user's name is Alex."),
        (["What is your dog's name?", "Rex"], "The user's dog is named Rex."),
        (["Are you vegetarian?", "Yes!"], "The user is vegetarian."),
        (["Do you drink coffee?", "No, never."], "The user does not drink coffee."),
        (["你是护士吗？", "是的"], "用户是护士。"),
        ("我对花生过敏", "用户对花生过敏。"),
        ("東京に住んでいます", "ユーザーは東京に住んでいる。"),
        ("저는 서울에 살아요", "사용자는 서울에 산다."),
        ("Я живу в Москве с собакой", "Пользователь живёт в Москве."),
        ("Soy alérgica a los cacahuetes", "La usuaria tiene alergia a los cacahuetes."),
        ("Ich wohne in Köln", "Der Nutzer hat seinen Wohnsitz in Köln."),
        ("أنا أسكن في القاهرة", "المستخدم يسكن في القاهرة"),
        ("मैं दिल्ली में रहता हूँ", "उपयोगकर्ता दिल्ली में रहता है।"),
    ],
)
def test_a_supported_fact_is_kept_in_any_script(alex, openai, turns, statement):
    report = teach(alex, openai, conversation(turns), fact(statement))
    assert (report.dropped, texts(alex.facts())) == ((), [statement])


@pytest.mark.parametrize(
    ("turns", "statement"),
    [
        ("I live in Denver", "The user lives in Paris."),
        ("I like tea", "The user likes coffee."),
        ("I'm allergic to peanuts", "The user is allergic to shellfish."),
        ("I have 2 cats", "The user has 3 cats."),
        ("I don't like jazz", "The user likes jazz."),
        ("My sister teaches maths in Leeds", "The user's sister Anna teaches maths in Leeds."),
        (["You are probably a nurse.", "What's the weather?"], "The user is a nurse."),
        (["Are you a nurse?", "Anyway, tell me a joke."], "The user is a nurse."),
        (["Are you a nurse?", "No."], "The user is a nurse."),
        (["That could be anaemia.", "I do night shifts."], "The user has anaemia from night shifts."),
        ("我对花生过敏", "用户喜欢踢足球。"),
        ("Я живу в Москве", "Пользователь живёт в Казани."),
        ("Vivo en Madrid", "El usuario tiene un perro."),
    ],
)
def test_an_invention_or_the_assistants_guess_is_dropped(alex, openai, turns, statement):
    report = teach(alex, openai, conversation(turns), fact(statement))
    assert (texts(report.dropped), list(alex.facts()), report.pending) == ([statement], [], 0)


def test_a_fact_must_cite_the_message_that_supports_it(alex, openai):
    messages = [said("I live in Denver"), said("Tell me a joke")]
    report = teach(alex, openai, messages, *(fact("The user lives in Denver.", n) for n in (2, 9)))
    assert [dropped.reason for dropped in report.dropped] == ["unsupported", "no source"]


def test_the_system_prompt_tool_output_and_recalled_memories_are_not_learned_as_new(alex, openai):
    known = alex.remember("The user plays the oboe.")
    messages = [
        said("The user is a premium customer.", role="system"),
        said("The user owns a boat.", role="tool", tool_call_id="1"),
        said("I remember that you play the oboe.", role="assistant"),
        said(f"{alex.context('oboe').text}\nWhat is the time?"),
    ]
    guesses = ["The user is a premium customer.", "The user owns a boat.", "The user plays oboe."]
    again = fact(known.text, repeats="oboe")
    report = teach(alex, openai, messages, *(fact(text, 1, 2, 3, 4) for text in guesses), again)

    assert (list(alex.facts()), len(report.dropped), report.pending) == ([known], 4, 0)
    assert not any(word in json.dumps(openai.requests) for word in ("premium", "boat", "<memory>"))


@pytest.mark.parametrize(
    ("words", "secret"),
    [
        ("My password is hunter2", "hunter2"),
        ("My wifi passphrase: correct horse battery", "horse battery"),
        ("I use Tr0ub4dor as my bank password", "Tr0ub4dor"),
        ("I changed my password to swordfish", "swordfish"),
        ("My card is 4111 1111 1111 1111 12 29", "4111 1111"),
        ("The PIN for my card is 8264", "8264"),
        ("The door code is 7731", "7731"),
        ("I call it with sk-proj-Ab3dEf6hIj9kLm2n", "Ab3dEf6h"),
        ("I connect to postgres://app:s3cretpw@db/main", "s3cretpw"),
        ("export DB_PASSWORD=opensesame", "opensesame"),
        ("我的密码是kaimen88", "kaimen88"),
        ("Mi contraseña es girasol", "girasol"),
    ],
)
def test_a_secret_is_neither_sent_nor_kept_in_a_fact_an_episode_or_a_procedure(alex, openai, words, secret):
    report = teach(
        alex,
        openai,
        said(f"{words}. I open the vault, and I live in Denver."),
        fact(words),
        fact("The user lives in Denver.", situations=[words], entities=[entity("Denver", words)]),
        procedures=[procedure("Log in", "Open the vault", words)],
        summaries=[f"The user lives in Denver. {words}"],
    )
    assert ([d.reason for d in report.dropped][:1], texts(alex.facts())) == (["secret"], ["The user lives in Denver."])
    assert len(alex.episodes()) == 1
    kept = [report, *alex.facts(), *alex.episodes(), *alex.procedures(), openai.requests]
    assert secret not in repr(kept)


def test_a_password_given_in_answer_to_a_question_is_not_kept(alex, openai):
    messages = conversation(["What is your password?", "swordfish"])
    teach(alex, openai, messages, fact("The user logs in with swordfish."), summaries=["The user said swordfish."])
    assert "swordfish" not in repr([*alex.facts(), *alex.episodes(), openai.requests])
