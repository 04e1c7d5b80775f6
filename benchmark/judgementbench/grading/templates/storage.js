// Where work is kept: in the browser, and in saves. Both are encrypted, as a comment may quote its item.

const MAX_SAVE_BYTES = 50 * 2 ** 20;

// Only the page that wrote these entries ever reads them.
class BrowserStore {
  constructor(packetId, cipher, onFailure) {
    this.workName = `judgementbench-${packetId}`;
    this.placeName = `${this.workName}-place`;
    this.cipher = cipher;
    this.onFailure = onFailure;
    this.writing = Promise.resolve();
  }

  async readWork() {
    try {
      return new Work(await this.cipher.decrypt(localStorage.getItem(this.workName)));
    } catch {
      return null;
    }
  }

  writeWork(work) {
    const encrypted = this.cipher.encrypt(work);
    this.writing = this.writing.then(async () => this.write(this.workName, await encrypted));
  }

  readPlace() {
    try {
      return JSON.parse(localStorage.getItem(this.placeName));
    } catch {
      return null;
    }
  }

  writePlace(place) {
    this.write(this.placeName, JSON.stringify(place));
  }

  write(name, text) {
    try {
      localStorage.setItem(name, text);
    } catch {
      this.onFailure();
    }
  }
}

class UnusableSave extends Error {}

// The files that saves.py reads.
class Saves {
  constructor(envelope, cipher, rater) {
    this.envelope = envelope;
    this.cipher = cipher;
    this.stem = `grades-${rater.slice(0, 40).replace(/[^\p{L}\p{N}]+/gu, "-")}-${envelope.id.slice(0, 6)}`;
  }

  // By the local time, so that the last save sorts last.
  nameFor(time) {
    const local = new Date(time - new Date().getTimezoneOffset() * 60_000).toISOString();
    return `${this.stem}-${local.slice(0, 10)}-${local.slice(11, 19).replaceAll(":", "")}${this.envelope.suffix}`;
  }

  async download(name, content) {
    const text = JSON.stringify({ ...this.envelope.saveAs, data: await this.cipher.encrypt(content) });
    const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: name }).click();
  }

  async read(file) {
    try {
      if (file.size > MAX_SAVE_BYTES) throw new RangeError();
      const { packet, data } = JSON.parse(await file.text());
      if (packet && packet !== this.envelope.id) throw new UnusableSave(`${file.name} is a save of another packet.`);
      return { ...(await this.cipher.decrypt(data)), name: file.name };
    } catch (error) {
      throw error instanceof UnusableSave ? error : new UnusableSave(`${file.name} is not a save, or is damaged.`);
    }
  }
}
