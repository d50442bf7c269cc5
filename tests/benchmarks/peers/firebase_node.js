// Google's library for Node, with `sendEach` over HTTP/2. `bare_loop.py` has the same message.

const { readFileSync } = require("node:fs");
const http2 = require("node:http2");
const { initializeApp } = require("firebase-admin/app");
const { getMessaging } = require("firebase-admin/messaging");

const [url, folder, start, stop] = process.argv.slice(2);
const TOKEN_TAIL = ":APA91b" + "x7Kq2".repeat(27);

// The library has no setting for its host.
const connect = http2.connect;
const ca = readFileSync(`${folder}/ca.pem`);
http2.connect = (_, options) => {
  const session = connect(url, { ...options, ca });
  const request = session.request.bind(session);
  // It sends the scheme with a colon, which nginx refuses.
  session.request = (headers) => request({ ...headers, ":scheme": "https" });
  return session;
};

function message(number) {
  return {
    token: String(number).padStart(9, "0") + TOKEN_TAIL,
    notification: {
      title: "North v South starts in 30 minutes",
      body: `${(number % 9) + 2} of your players are not playing, in 3 teams.`,
    },
    data: { matchId: "bench" },
    android: { ttl: 1800000, priority: "high", collapseKey: "n1" },
  };
}

async function sendAll(first, end) {
  const credential = { getAccessToken: async () => ({ access_token: "t", expires_in: 3600 }) };
  const messaging = getMessaging(initializeApp({ projectId: "sandbox", credential }));
  for (let from = first; from < end; from += 500) {
    const batch = Array.from({ length: Math.min(500, end - from) }, (_, n) => message(from + n));
    const { responses } = await messaging.sendEach(batch);
    for (const { error } of responses) if (error) throw error;
  }
}

sendAll(Number(start), Number(stop));
