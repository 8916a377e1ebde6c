/** No test may reach a real cloud account or an instance metadata service. */
export const TEST_ENV = {
  AWS_ACCESS_KEY_ID: "test",
  AWS_SECRET_ACCESS_KEY: "testtest",
  AWS_REGION: "us-east-1",
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
  // On a busy machine any request may wait for longer than a server should let it.
  SERAC_QUEUE_TIMEOUT: "120",
};
