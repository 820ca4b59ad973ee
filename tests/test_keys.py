import zmq

from vedette.keys import is_revoked, read_public, read_secret, replace_key, revoke_key, write_keys


def test_secrets_are_private_and_match_their_public_keys(tmp_path):
    write_keys(tmp_path, ["a", "b"])
    assert (tmp_path / "keys/a.secret").stat().st_mode & 0o777 == 0o600
    assert zmq.curve_public(read_secret(tmp_path, "a")) == read_public(tmp_path, "a")
    assert read_public(tmp_path, "a") != read_public(tmp_path, "b")


def test_a_key_that_notepad_has_saved_is_the_same_key(tmp_path):
    write_keys(tmp_path, ["a"])
    key, path = read_public(tmp_path, "a"), tmp_path / "keys/a.public"
    path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert read_public(tmp_path, "a") == key


def test_no_key_is_replaced_even_when_its_other_half_has_gone(tmp_path):
    write_keys(tmp_path, ["a", "b"])
    before = [read_public(tmp_path, node) for node in "ab"]
    (tmp_path / "keys/a.secret").unlink()  # moved to its own node
    (tmp_path / "keys/b.public").unlink()
    write_keys(tmp_path, ["a", "b", "c"])
    assert [read_public(tmp_path, node) for node in "ab"] == before
    assert not (tmp_path / "keys/a.secret").exists()


def test_either_file_alone_revokes_a_key_and_a_new_key_is_clear_of_both(tmp_path):
    write_keys(tmp_path, ["a", "b"])
    old = (tmp_path / "keys/a.public").read_bytes()
    for node in "ab":
        revoke_key(tmp_path, node)
    (tmp_path / "keys/a.public").write_bytes(old)
    (tmp_path / "keys/b.revoked").unlink()
    assert is_revoked(tmp_path, "a") and is_revoked(tmp_path, "b")
    replace_key(tmp_path, "a")
    assert not is_revoked(tmp_path, "a")
    assert zmq.curve_public(read_secret(tmp_path, "a")) == read_public(tmp_path, "a")
