// Defines <notifier-inbox> and <notifier-preferences>. Load it with <script type="module">.

import { Inbox } from "./inbox.js";
import { Preferences } from "./preferences.js";

export { Client } from "./client.js";

customElements.define("notifier-inbox", Inbox);
customElements.define("notifier-preferences", Preferences);
