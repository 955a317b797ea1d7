import asyncio

from agent_memory.testing import ScriptedChatModel
from tests.helpers import finish, start


def test_four_processes_write_to_one_user_and_all_find_everything(path):
    code = """
        me = sys.argv[1]
        for n in range(12):
            alex.add(f"message w{me}x{n}")
            alex.remember(f"fact w{me}x{n}")
            if n % 3 == 0:
                assert memory.flush() == []
                alex.recall("fact")
        print("written", flush=True)
        input()
        for writer in range(4):
            for n in range(12):
                found = {hit.text for hit in alex.recall(f"w{writer}x{n}", k=4)}
                assert found >= {f"message w{writer}x{n}", f"fact w{writer}x{n}"}, found
        print(len(alex.messages()), len(alex.facts()))
        memory.close()
    """
    writers = [start(path, code, number) for number in range(4)]
    assert [writer.stdout.readline() for writer in writers] == 4 * ["written\n"]
    assert [finish(writer, "\n") for writer in writers] == 4 * ["48 48\n"]


def test_a_forked_child_works_after_its_parent_has_used_chroma(path):
    code = """
        import signal
        alex.remember("Plays the harpsichord")
        memory.flush()
        alex.recall("warm")
        if not (child := os.fork()):
            signal.alarm(60)
            alex.remember("Sings tenor")
            found = alex.recall("harpsicord")[0].text
            memory.close()
            os._exit(found != "Plays the harpsichord")
        print(os.waitpid(child, 0)[1], alex.recall("tenor")[0].text)
    """
    assert finish(start(path, code)) == "0 Sings tenor\n"


def test_open_files_threads_and_memory_stay_bounded_over_a_thousand_users(path):
    code = """
        import psutil, resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        memory = Memory(memory.path, llm=None, embeddings="fake", background=False)
        me = psutil.Process()
        for n in range(1000):
            user = memory.user(f"user {n}")
            user.add(f"I am number {n}")
            if n % 20 == 0:
                user.remember(f"Is number {n}")
                assert memory.flush() == []
            assert str(n) in user.recall("number")[0].text
            if n in (399, 999):
                print(me.num_fds(), me.num_threads(), me.memory_info().rss)
    """
    early, late = [map(int, line.split()) for line in finish(start(path, code)).splitlines()]
    assert all(after <= 1.25 * before for before, after in zip(early, late, strict=True))


async def test_many_tasks_chat_at_once_and_nothing_crosses(open_memory):
    memory = open_memory(llm=ScriptedChatModel([lambda prompt: f"re {prompt[-1].text}"]), background=True)
    await asyncio.gather(*(memory.user(f"u{n % 5}").achat(f"u{n % 5} turn {n}") for n in range(30)))
    for user in memory.users():
        messages = memory.user(user).messages()
        assert len(messages) == 12 and all(user in message.content for message in messages)
