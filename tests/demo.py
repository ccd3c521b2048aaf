"""Shows wasmop at work on a throw-away control plane."""

import argparse
import shlex
import signal
import sys
from contextlib import suppress

from demo_scenes import application, applicationset, hello, memcached, stack
from demo_scenes.stage import Stage
from testbed import DIST, ROOT, Testbed
from testbed.ui import Ui

SCENES = [hello, memcached, application, applicationset, stack]


def main() -> None:
    scenes = {scene.__name__.rpartition(".")[2]: scene for scene in SCENES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "scenes", nargs="*", choices=scenes, help="the scenes to play (default: all)"
    )
    parser.add_argument("--keep", action="store_true", help="keep running until Ctrl-C")
    arguments = parser.parse_args()

    with Testbed() as testbed:
        stage = Stage(testbed)
        try:
            for name in arguments.scenes or scenes:
                stage.title(str(scenes[name].__doc__))
                scenes[name].play(stage)
        except Exception:
            print(f"\nwasmop's log ends:\n{stage.host.output()[-6000:]}", file=sys.stderr)
            raise
        stage.title("The end")
        stage.say(f"One process served all of this, in {stage.host.rss() >> 20} MiB of memory.")
        stage.wasmop("status")
        if arguments.keep:
            keep_running(stage)
        else:
            stage.say("Cleaning up. `make demo KEEP=1` keeps the cluster running to play with.")


def keep_running(stage: Stage) -> None:
    programs = shlex.quote(f"{DIST}:{ROOT / '.toolchain' / 'bin'}")
    with suppress(KeyboardInterrupt):
        stage.say("The cluster runs until you press Ctrl-C. In another terminal:")
        stage.show(f"export KUBECONFIG={shlex.quote(str(stage.cluster.admin.kubeconfig))}")
        stage.show(f'export PATH={programs}:"$PATH"')
        stage.show(f"tail -f {shlex.quote(str(stage.host.process.log))}  # wasmop's log")
        stage.say("To see it in a browser, open this address. It works once:")
        stage.command("wasmop", "ui", "&")
        stage.show(str(Ui(stage.testbed, stage.cluster.admin).url()))
        stage.say(f"The registry is at {stage.testbed.registry.address}.")
        signal.pause()


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
