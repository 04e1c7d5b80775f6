// Where the page starts: from the passphrase to an open packet.

async function unlock(event) {
  event.preventDefault();
  if (!crypto.subtle) return void ($("refusal").textContent = "Open this page as a file, or over https.");
  if ($("open").disabled) return;
  $("open").disabled = true;
  const envelope = JSON.parse($("envelope").textContent);
  let cipher, packet;
  try {
    cipher = await Cipher.from($("passphrase").value, envelope.id, envelope.iterations);
    packet = await cipher.decrypt(envelope.data);
  } catch {
    $("open").disabled = false;
    $("refusal").textContent = "That is not this packet's passphrase.";
    return;
  }
  const session = new Session(envelope, cipher, packet);
  await session.readStoredWork();
  $("lock").remove();
  $("page").hidden = false;
  drawOnce(session);
  session.resume();
  listen(session);
  draw(session);
  focusText();
}

$("unlock").addEventListener("submit", unlock);
