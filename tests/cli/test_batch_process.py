"""onnxrun batch as a process: a coprocess, a terminal, signals and a full disk."""

import json
import os
import pty
import resource
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from support import program, tiny
from support.batches import visible

COUNT = 60
LENGTH = 20_000


def start(*args, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([program.PROGRAM, "batch", *map(str, args)], **(pipes | options))


@pytest.fixture
def job():
    os.mkdir("in")
    for index in range(COUNT):
        np.save(f"in/{index}.npy", np.full(LENGTH, index, "f4"))
    return [tiny.doubler(), "-i", "in", "-o", "out", "--json"]


def whole_results():
    """How many there are; each must be right."""
    paths = list(Path("out").glob("[!.]*"))
    for path in paths:
        assert (np.load(path)["y"] == np.full(LENGTH, 2 * int(path.stem))).all()
    return len(paths)


def check_resumption(job):
    before = whole_results()
    assert before < COUNT
    # The last result may have been in place before its row was out.
    assert len(program.run("batch", *job, "--resume").stdout.splitlines()) - (COUNT - before) in (0, 1)
    assert whole_results() == len(visible("out")) == COUNT


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_resume_after_a_signal(job, number):
    # The rows fill a small pipe, which holds the batch up with results written and not yet renamed.
    with start(*job, "--jobs", 3, pipesize=4096) as process:
        assert os.read(process.stdout.fileno(), 1) == b"{"
        process.send_signal(number)
        assert process.wait(30) == -number
    assert number == signal.SIGKILL or len(visible("out")) == whole_results()
    check_resumption(job)


def test_resume_after_a_file_size_limit(onnxrun, job):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (LENGTH, LENGTH))

    assert "File too large" in onnxrun("batch", *job, expect=1, preexec_fn=limit_files).stdout
    assert visible("out") == []
    check_resumption(job)


def test_resume_after_a_full_disk(job):
    os.mkdir("out")
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", "out"]).returncode != 0:
        pytest.skip("this machine lets no process mount a small disk of its own")
    script = 'mount -t tmpfs -o size=1m none out; "$@"; code=$?; cp -r out kept; exit $code'
    command = ["unshare", "-rm", "sh", "-c", script, "sh", program.PROGRAM, "batch", *job]
    result = subprocess.run(command, capture_output=True, text=True)
    os.rename("kept", "out")
    assert result.returncode == 5 and "No space left" in result.stderr
    assert 0 < whole_results() == len(result.stdout.splitlines())
    check_resumption(job)


def test_conversation():
    np.save("a.npy", [1.0])
    with start(tiny.doubler(), "--list", "-", "--json") as process:

        def ask(request):
            print(
                request if isinstance(request, str) else json.dumps(request), file=process.stdin, flush=True
            )
            return json.loads(process.stdout.readline())

        assert ask("a.npy")["outputs"][1]["values"] == [2]
        for turn, (source, target) in enumerate([("a.npy", "b.npy"), ("b.npy", "a.npy")] * 2):
            answer = ask({"id": [turn], "inputs": {"x": source}, "outputs": {"y": target}})
            assert (answer["id"], answer["item"], answer["ok"]) == ([turn], source, True)
            assert np.load(target) == 2 ** (turn + 1)
        assert ask({"inputs": {"x": [1, 2]}})["outputs"][1]["values"] == [6]
        for request, cause in [
            ({"inputs": {"x": "absent.npy"}}, "absent.npy"),
            ({"inputs": {"z": "a.npy"}}, 'no input "z"'),
            ({"inputs": {"x": "a.npy"}, "outputs": {"z": "z.npy"}}, 'value "z"'),
            ({"inputs": {"x": "a.npy"}, "outputs": {"y": "a.npy"}}, "overwrite"),
            ({"inputs": {"x": "-"}}, "path of a file"),
            ({"input": {}}, 'key "input"'),
        ]:
            answer = ask({"id": "bad"} | request)
            assert (answer["id"], answer["ok"]) == ("bad", False) and cause in answer["error"]
        assert "not valid JSON" in ask('{"id": ')["error"]
        assert "not a JSON object" in ask([{"id": 1}])["error"]
        process.stdin.close()
        assert process.wait(30) == 1


def test_requests_sent_together(onnxrun):
    np.save("0.npy", np.ones(LENGTH))
    chain = [{"inputs": {"x": f"{i}.npy"}, "outputs": {"y": f"{i + 1}.npy"}} for i in (0, 1, 2, 2)]
    lines = "".join(json.dumps(request) + "\n" for request in chain)
    result = onnxrun("batch", tiny.doubler(), "--list", "-", "--json", "--jobs", 4, stdin=lines, expect=1)
    assert [json.loads(line)["ok"] for line in result.stdout.splitlines()] == [True, True, True, False]
    assert (np.load("3.npy") == 8).all()


def test_fail_fast_does_not_wait_for_more_lines():
    with start(tiny.doubler(), "--list", "-", "--fail-fast") as process:
        print("absent.npy", file=process.stdin, flush=True)
        assert process.wait(30) == 1


def test_timeout_fails_one_item(onnxrun):
    lines = "".join(json.dumps({"inputs": {"turns": turns}}) + "\n" for turns in (2**62, 2))
    result = onnxrun("batch", tiny.counting_loop(), "--list", "-", "--timeout", 1, stdin=lines, expect=1)
    assert "timed out" in result.stdout.splitlines()[0] and result.stdout.endswith("y: 2\n")


@pytest.mark.parametrize("no_color", ["", "1"])
def test_progress_and_colour_need_a_terminal(onnxrun, job, no_color):
    screen, terminal = pty.openpty()
    with start(*job, stderr=terminal, env=os.environ | {"TERM": "xterm", "NO_COLOR": no_color}) as process:
        process.communicate()
    os.close(terminal)
    shown = ""
    with suppress(OSError), open(screen) as file:  # a terminal ends in an error
        for line in file:
            shown += line
    assert f"1/{COUNT}" in shown and "/s" in shown and "left" in shown
    assert ("\x1b" in shown) == (not no_color)
    assert onnxrun("batch", *job, "-q").stderr == "" and "left" not in onnxrun("batch", *job).stderr


def test_a_request_beyond_the_limit_is_answered_and_so_is_the_next(onnxrun):
    requests = [
        json.dumps({"id": "large", "inputs": {"x": [0.25] * 300_000}}),
        '{"id": ["too", "large"], "inputs": {"x": [' + "1," * (32 << 20) + "1]}}",
        json.dumps({"id": "next", "inputs": {"x": [1]}}),
    ]
    result = onnxrun("batch", tiny.doubler(), "--list", "-", "--json", stdin="\n".join(requests), expect=1)
    large, refused, after = map(json.loads, result.stdout.splitlines())
    assert large["outputs"][1]["values"] == [150_000] and len(large["item"]) < 300
    assert refused["id"] == ["too", "large"] and "64" in refused["error"]
    assert (after["id"], after["ok"]) == ("next", True)


def test_the_first_process_of_a_container_ends_on_sigterm():
    contained = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child"]
    if subprocess.run([*contained, "true"]).returncode != 0:
        pytest.skip("this machine lets no process have a namespace of its own")
    command = [*contained, program.PROGRAM, "batch", tiny.doubler(), "--list", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as parent:
        print('{"inputs": {"x": [1]}}', file=parent.stdin, flush=True)
        assert parent.stdout.readline().startswith("ok")
        os.kill(int(Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text()), signal.SIGTERM)
        assert parent.wait(5) == 128 + signal.SIGTERM
