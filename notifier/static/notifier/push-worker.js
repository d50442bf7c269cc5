// A service worker that shows Notifier's Web Push messages. Serve a copy from your own site.
// They are in the Declarative Web Push format, so a recent Safari shows those with a link by itself.

self.addEventListener("push", (event) => event.waitUntil(show(event.data.json())));

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(visit(event.notification.data?.url));
});

async function show({ notification, app_badge: badge }) {
  const { title, navigate, data = {}, ...options } = notification;
  // Add your site's `icon` to these options.
  await self.registration.showNotification(title, { ...options, data: { ...data, url: navigate ?? data.url } });
  if (badge !== undefined) await navigator.setAppBadge?.(badge);
}

async function visit(link) {
  // Any other kind of link, such as an app's own, leads to the site's front page.
  const url = /^https?:\/\//i.test(link) ? link : self.registration.scope;
  const tabs = await self.clients.matchAll({ type: "window", includeUncontrolled: true });
  const open = tabs.find((tab) => tab.url === url);
  await (open ? open.focus() : self.clients.openWindow(url));
}
