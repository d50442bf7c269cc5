"""Staff's single sign-on, by OpenID Connect. Its pages are in `notifier.admin.sign_on`."""
