/** `s3://` addresses. */
import { badRequest } from "../../feed/errors.js";

export function isS3(place: string): boolean {
  return place.startsWith("s3://");
}

/** The prefix has no slash at either end. */
export function s3Place(address: string): { bucket: string; prefix: string } {
  const [bucket = "", ...parts] = address.slice("s3://".length).replace(/\/+$/, "").split("/");
  // The address is not repeated: people put keys in it.
  if (!/^[A-Za-z0-9][\w.-]*$/.test(bucket))
    throw badRequest(
      "an S3 address must have the form s3://<bucket>/<prefix>; credentials and the endpoint go in the AWS_ variables",
    );
  if (parts.some((part) => ["", ".", ".."].includes(part)))
    throw badRequest("no part of an S3 prefix may be empty, . or ..");
  return { bucket, prefix: parts.join("/") };
}

/** Lance reads an address as a URL, in which these characters would mean something else. */
export function checkedS3(address: string): string {
  const { bucket, prefix } = s3Place(address);
  if (/[^\w./=!'()+,@:-]/.test(prefix))
    throw badRequest("an S3 prefix may contain only ASCII letters, digits and . - _ / = ! ' ( ) + , @ :");
  return `s3://${bucket}${prefix === "" ? "" : "/"}${prefix}`;
}
