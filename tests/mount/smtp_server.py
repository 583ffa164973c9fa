"""A mail server on loopback:  smtp_server.py FOLDER [CERTIFICATE KEY]

It prints its port, and saves each mail in FOLDER as JSON. With a certificate it demands STARTTLS and a login;
without, it would take a login in the clear, and notes one in FOLDER/login.
"""

import asyncio
import json
import ssl
import sys
from pathlib import Path

from aiosmtpd.smtp import SMTP, AuthResult

FOLDER = Path(sys.argv[1])


class Handler:
    async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
        draft = FOLDER / "draft"
        draft.write_text(
            json.dumps({"from": envelope.mail_from, "to": envelope.rcpt_tos, "text": envelope.content.decode()})
        )
        draft.rename(FOLDER / f"{len(list(FOLDER.glob('*.json')))}.json")
        return "250 OK"


def authenticate(_server, _session, _envelope, _mechanism, login):
    (FOLDER / "login").touch()
    return AuthResult(success=(login.login, login.password) == (b"cubes", b"hunter2"), handled=False)


async def serve():
    options = {"auth_require_tls": False}
    if sys.argv[2:]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*sys.argv[2:])
        options = {"tls_context": context, "require_starttls": True, "auth_required": True}
    server = await asyncio.get_running_loop().create_server(
        lambda: SMTP(Handler(), hostname="localhost", authenticator=authenticate, **options), "127.0.0.1", 0
    )
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(serve())
