"""One end of a control link and of its packets, written from docs/transport.md."""

import ctypes
import hmac
import select
import socket
import struct

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tests.harness.program import PATIENCE_S

CLAIM_SIZE, ANSWER_SIZE = 145, 10
START, BARRIER_DONE, RELEASE = range(3)
DATA = 1
HEADER = struct.Struct("<BBHIQ")  # version, kind, core, session, number
MESSAGE_HEADER = struct.Struct("<IBBI")  # length, version, kind, session
EXPORTER_LABEL = b"EXPORTER-tidemark-session"

# Python 3.11's ssl has neither pre-shared keys nor the exporter.
openssl = ctypes.CDLL("libssl.so.3")
for function in (openssl.TLS_method, openssl.SSL_CTX_new, openssl.SSL_new, openssl.SSL_SESSION_new,
                 openssl.SSL_CIPHER_find):
    function.restype = ctypes.c_void_p
POINTER, SIZE = ctypes.c_void_p, ctypes.c_size_t
OfferKey = ctypes.CFUNCTYPE(ctypes.c_int, POINTER, POINTER, *map(ctypes.POINTER, (POINTER, SIZE, POINTER)))
FindKey = ctypes.CFUNCTYPE(ctypes.c_int, POINTER, POINTER, SIZE, ctypes.POINTER(POINTER))
TLS_1_3, SUITE_NUMBER = 0x0304, b"\x13\x01"


def kind_of(message):
    return MESSAGE_HEADER.unpack_from(message)[2]


def session_of(message):
    return MESSAGE_HEADER.unpack_from(message)[3]


def with_port(start, old, new):
    """A START that names another UDP port for its one core."""
    old, new = struct.pack("<I6x", old), struct.pack("<I6x", new)
    assert start.count(old) == 1
    return start.replace(old, new)


def udp_socket(test):
    udp = test.enterContext(socket.socket(type=socket.SOCK_DGRAM))
    udp.bind(("127.0.0.1", 0))
    return udp


class Link:
    """`key` is a key file's text."""

    def __init__(self, test, connection, key, is_relay):
        identity, secret = map(bytes.fromhex, key.partition("@")[0].split(":")[1:])

        def find_key(ssl, offered, length, session_to):
            session_to[0] = session = POINTER(openssl.SSL_SESSION_new())
            openssl.SSL_SESSION_set1_master_key(session, secret, SIZE(len(secret)))
            openssl.SSL_SESSION_set_cipher(session, POINTER(openssl.SSL_CIPHER_find(self.ssl, SUITE_NUMBER)))
            return openssl.SSL_SESSION_set_protocol_version(session, TLS_1_3)

        def offer_key(ssl, digest, identity_to, length_to, session_to):
            identity_to[0], length_to[0] = ctypes.cast(identity, POINTER), len(identity)
            return find_key(ssl, None, 0, session_to)
        self.connection = test.enterContext(connection)
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            connection.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", PATIENCE_S, 0))
        context = POINTER(openssl.SSL_CTX_new(POINTER(openssl.TLS_method())))
        openssl.SSL_CTX_set_ciphersuites(context, b"TLS_AES_128_GCM_SHA256")
        self.ssl = POINTER(openssl.SSL_new(context))
        openssl.SSL_CTX_free(context)
        test.addCleanup(openssl.SSL_free, self.ssl)
        self.callbacks = OfferKey(offer_key), FindKey(find_key)
        openssl.SSL_set_psk_use_session_callback(self.ssl, self.callbacks[0])
        openssl.SSL_set_psk_find_session_callback(self.ssl, self.callbacks[1])
        openssl.SSL_set_fd(self.ssl, connection.fileno())
        assert (openssl.SSL_connect if is_relay else openssl.SSL_accept)(self.ssl) == 1, "the key is refused"

    @classmethod
    def to(cls, appliance, key):
        connection = socket.create_connection(("127.0.0.1", appliance.port))
        return cls(appliance.test, connection, key, is_relay=True)

    def fileno(self):
        return self.connection.fileno()

    def has_input(self):
        return openssl.SSL_pending(self.ssl) > 0 or bool(select.select([self], [], [], 0)[0])

    def write(self, data):
        assert openssl.SSL_write(self.ssl, data, len(data)) == len(data), "the link broke"

    def read(self, size):
        data, room = b"", ctypes.create_string_buffer(size)
        while len(data) < size:
            length = openssl.SSL_read(self.ssl, room, size - len(data))
            assert length > 0, "the link broke"
            data += room.raw[:length]
        return data

    def read_message(self):
        """With its length and version."""
        header = self.read(5)
        return header + self.read(int.from_bytes(header[:4], "little"))

    def protection(self, header):
        """The cipher and the nonce of the packet that has this header."""
        _, kind, core, session, number = HEADER.unpack(header)
        secret = ctypes.create_string_buffer(32)
        assert openssl.SSL_export_keying_material(
            self.ssl, secret, ctypes.c_size_t(32), EXPORTER_LABEL, ctypes.c_size_t(len(EXPORTER_LABEL)),
            struct.pack("<I", session), ctypes.c_size_t(4), 1) == 1
        label = b"tidemark packet\0" + struct.pack("<BHQ", kind, core, number >> 22)
        material = hmac.digest(secret.raw, label + b"\1", "sha256")  # HKDF-Expand, for one block
        nonce = int.from_bytes(material[16:28], "little") ^ number
        return AESGCM(material[:16]), nonce.to_bytes(12, "little")

    def seal(self, packet):
        header, body = packet[:HEADER.size], packet[HEADER.size:]
        cipher, nonce = self.protection(header)
        return header + cipher.encrypt(nonce, body, header)

    def open(self, datagram):
        header, body = datagram[:HEADER.size], datagram[HEADER.size:]
        cipher, nonce = self.protection(header)
        return header + cipher.decrypt(nonce, body, header)
