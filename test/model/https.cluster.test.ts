import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { prepareSecurity } from '../../scripts/stack/kafka-security.js';
import { arbiter, cleanUp, jsonLines, tempFile } from '../support/arbiter.js';
import { puzzle } from '../support/events.js';
import { modelServer, TRANSIENT } from '../support/model-server.js';

afterAll(cleanUp);

// It is in this suite because Java's keytool makes the certificate.
test('a model is asked over HTTPS only if its certificate is trusted', async () => {
  const { caFile, properties } = await prepareSecurity(dirname(tempFile('')));
  const tls = {
    pfx: readFileSync(properties['ssl.keystore.location']!),
    passphrase: properties['ssl.keystore.password'],
  };
  const model = await modelServer(() => TRANSIENT, tls);
  const decide = async (env: object) =>
    (await arbiter(['decide'], { ...model.env, ...env }, jsonLines([puzzle('a')]))).lines;
  try {
    expect([await decide({}), model.requests]).toMatchObject([[{ decided_by: 'fallback' }], []]);
    expect(await decide({ NODE_EXTRA_CA_CERTS: caFile })).toMatchObject([{ decided_by: 'model' }]);
  } finally {
    model.close();
  }
});
