// Shows a whole mail at a desktop's or a phone's width, shrunk if there is less room than that.
const MAIL_WIDTHS = { desktop: 680, phone: 375 };
const GREY_BOX = `data:image/svg+xml,<svg xmlns="http://www.w3.org/2000/svg" style="background: gainsboro"/>`;

class EmailPreview extends HTMLElement {
  connectedCallback() {
    this.frame = this.querySelector("iframe");
    if (!this.frame) return;
    // Sharing our origin lets us measure it. It still runs no script.
    this.frame.sandbox = "allow-same-origin";
    this.frame.onload = () => {
      if (!this.is("images")) this.replaceImages();
      this.fit();
    };
    this.onclick = ({ target }) => target.dataset.toggle && this.toggle(target);
    this.onkeydown = ({ key }) => {
      if (key === "Escape" && this.is("large")) this.toggle(this.button("large"));
    };
    this.resizes = new ResizeObserver(() => requestAnimationFrame(() => this.fit()));
    this.resizes.observe(this.querySelector(".n-buttons"));
    this.load();
  }

  disconnectedCallback() {
    this.resizes?.disconnect();
  }

  button(name) {
    return this.querySelector(`[data-toggle=${name}]`);
  }

  is(name) {
    return this.button(name).ariaPressed === "true";
  }

  toggle(button) {
    button.ariaPressed = String(!this.is(button.dataset.toggle));
    if (button.dataset.toggle === "images") this.load();
    else this.fit();
  }

  load() {
    const images = this.is("images") ? "data: https: http:" : "data:";
    const policy = `default-src 'none'; style-src 'unsafe-inline'; img-src ${images}`;
    // The sandbox opens no window, so with this base a link leads nowhere.
    this.frame.srcdoc = `<meta http-equiv="Content-Security-Policy" content="${policy}">
      <meta name="referrer" content="no-referrer"><base target="_blank">
      ${this.frame.dataset.html}`;
  }

  replaceImages() {
    for (const image of this.frame.contentDocument.querySelectorAll("img:not([src^='data:'])")) {
      Object.assign(image, { srcset: "", src: GREY_BOX, onload: () => this.fit() });
    }
  }

  fit() {
    const { style, parentElement: screen, contentDocument } = this.frame;
    const mail = contentDocument?.documentElement;
    if (!mail || !this.clientWidth) return;
    const device = MAIL_WIDTHS[this.is("phone") ? "phone" : "desktop"];
    Object.assign(style, { width: `${device}px`, height: "0" });
    // A phone shrinks a mail that is wider than its screen, and so do we.
    const width = Math.max(device, mail.scrollWidth);
    style.width = `${width}px`;
    const height = mail.scrollHeight;
    const scale = Math.min(this.is("phone") ? device : width, this.clientWidth) / width;
    Object.assign(style, { height: `${height}px`, scale });
    Object.assign(screen.style, { width: `${width * scale}px`, height: `${height * scale}px` });
    this.querySelector("[data-scale]").textContent =
      scale < 1 ? `Shrunk to ${Math.round(scale * 100)}%` : "";
  }
}

customElements.define("email-preview", EmailPreview);
