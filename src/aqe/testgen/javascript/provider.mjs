// Lends vitest its istanbul coverage provider from our cache, for a project that has installed none.
import { fileURLToPath } from "node:url";

const { default: istanbul } = await import(/* @vite-ignore */ process.env.AQE_COVERAGE_PROVIDER);

export default {
  ...istanbul,
  async getProvider() {
    const provider = await istanbul.getProvider();
    const resolveOptions = provider.resolveOptions.bind(provider);
    // Under its own name, vitest's workers would look for it in the project.
    const lent = { provider: "custom", customProviderModule: fileURLToPath(import.meta.url) };
    provider.resolveOptions = () => ({ ...resolveOptions(), ...lent });
    return provider;
  },
};
