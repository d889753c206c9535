// Chromium hands over a no-cors request with cookies, even if they are for the same origin only. So each
// document and worker makes such a request with options to the same effect, which Chromium does obey.
(() => {
  const {fetch, URL, Request} = self;
  self.fetch = (input, init) => {
    if ((init?.mode ?? input?.mode) !== 'no-cors' || (init?.credentials ?? input?.credentials ?? 'same-origin') !== 'same-origin') return fetch(input, init);
    const url = URL.parse(input instanceof Request ? input.url : input, self.document?.baseURI ?? location.href);
    return fetch(input, {...init, ...url?.origin === self.origin ? {mode: 'cors'} : {credentials: 'omit'}});
  };
})();
