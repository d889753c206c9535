// The plain loop that the crawler is compared with: node loop.js BROWSER URL ITEMS
// It is told the URLs and what to wait for, and prints each page's markup.
import {chromium} from 'playwright-core';

const [executablePath, url, items] = process.argv.slice(2);
const browser = await chromium.launch({executablePath, args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', '--no-proxy-server']});
const page = await browser.newPage();
for (let n = 0; n < Number(items); n++) {
  await page.goto(`${url}/item/${n}`);
  await page.waitForSelector('article');
  console.log(JSON.stringify(await page.content()));
}
await browser.close();
