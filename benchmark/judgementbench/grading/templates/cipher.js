// The page's half of cipher.py.

const NONCE_BYTES = 12;

class Cipher {
  constructor(key) {
    this.key = key;
  }

  static async from(passphrase, salt, iterations) {
    const bytes = (text) => new TextEncoder().encode(text);
    const letters = bytes(passphrase.toLowerCase().replace(/[^a-z0-9]/g, ""));
    const material = await crypto.subtle.importKey("raw", letters, "PBKDF2", false, ["deriveKey"]);
    const how = { name: "PBKDF2", hash: "SHA-256", salt: bytes(salt), iterations };
    const kind = { name: "AES-GCM", length: 256 };
    return new Cipher(await crypto.subtle.deriveKey(how, material, kind, false, ["encrypt", "decrypt"]));
  }

  async encrypt(value) {
    const iv = crypto.getRandomValues(new Uint8Array(NONCE_BYTES));
    const plain = new TextEncoder().encode(JSON.stringify(value));
    const data = new Uint8Array(await crypto.subtle.encrypt({ name: "AES-GCM", iv }, this.key, plain));
    return btoa(Array.from([...iv, ...data], (byte) => String.fromCharCode(byte)).join(""));
  }

  async decrypt(text) {
    const data = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    const iv = data.slice(0, NONCE_BYTES);
    const plain = await crypto.subtle.decrypt({ name: "AES-GCM", iv }, this.key, data.slice(NONCE_BYTES));
    return JSON.parse(new TextDecoder().decode(plain));
  }
}
