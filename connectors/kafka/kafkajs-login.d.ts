/** kafkajs's encoding of an OAUTHBEARER login. It holds for the pinned version only. */

declare module "kafkajs/src/protocol/sasl/oauthBearer/request.js" {
  export default function request(options: object, token: { value: string }): Promise<{ encode(): Promise<Buffer> }>;
}
