import requests


class StaffSession:
    """A stack's superuser, logged in to its admin over HTTP."""

    def __init__(self, stack):
        self._browser, self._site = requests.Session(), f"{stack.status['url']}/admin"
        staff = {"username": stack.status["adminUser"], "password": stack.status["adminPassword"]}
        self.get("/login/")
        self.post("/login/", staff)

    def get(self, path):
        return self._browser.get(self._site + path)

    def post(self, path, fields, **files):
        token = {"csrfmiddlewaretoken": self._browser.cookies["csrftoken"]}
        return self._browser.post(
            self._site + path, fields | token, files=files, allow_redirects=False
        )

    def upload(self, content):
        """Uploads a file of users, and returns the upload's id."""
        answer = self.post("/notifier/upload/add/", {}, file=("users.csv", content))
        return int(answer.headers["Location"].split("/")[-3])
