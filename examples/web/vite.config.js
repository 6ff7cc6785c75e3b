// The package is linked from this repository. An app that installs it needs no configuration.
export default { server: { fs: { allow: [".", "../../packages/web"] } } };
