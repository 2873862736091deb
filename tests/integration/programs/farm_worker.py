"""A machine of a BuildGrid farm: it asks for leases, and has buildbox-run do each."""

import subprocess
import sys
import tempfile
from pathlib import Path

import grpc
from buildgrid._protos.build.bazel.remote.execution.v2 import remote_execution_pb2 as execution
from buildgrid._protos.google.devtools.remoteworkers.v1test2 import bots_pb2, bots_pb2_grpc

address, name, *runner = sys.argv[1:]


def run(lease):
    action = execution.Action()
    lease.payload.Unpack(action)
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "action"), Path(folder, "result")
        given.write_bytes(action.SerializeToString())
        subprocess.run([*runner, f"--action={given}", f"--action-result={made}"], check=True)
        lease.result.Pack(execution.ActionResult.FromString(made.read_bytes()))
    lease.state = bots_pb2.COMPLETED


bots = bots_pb2_grpc.BotsStub(grpc.insecure_channel(address))
session = bots_pb2.BotSession(bot_id=name, status=bots_pb2.OK)
session.worker.devices.add(handle=name).properties.add(key="pool", value="cuda")
request = bots_pb2.CreateBotSessionRequest(parent="main", bot_session=session)
session = bots.CreateBotSession(request, timeout=5)
print("ready", flush=True)
while True:
    for lease in session.leases:
        if lease.state == bots_pb2.PENDING:
            lease.state = bots_pb2.ACTIVE
        elif lease.state == bots_pb2.ACTIVE:
            print("running", flush=True)
            run(lease)
    request = bots_pb2.UpdateBotSessionRequest(name=session.name, bot_session=session)
    session = bots.UpdateBotSession(request, timeout=5)
