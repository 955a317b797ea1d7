/** The generated types, by endpoint. An endpoint is a method and a route under `/api`, such as "GET facts". */

import type { paths } from "./schema";

type Route<Path> = Path extends `/api/${infer Rest}` ? Rest : never;

type WithMethod<Method extends "get" | "post" | "put" | "delete"> = {
  [
    Path in keyof paths as paths[Path][Method] extends { responses: unknown }
      ? `${Uppercase<Method>} ${Route<Path>}`
      : never
  ]: paths[Path][Method];
};

type Operations = WithMethod<"get"> & WithMethod<"post"> & WithMethod<"put"> & WithMethod<"delete">;

export type Endpoint = keyof Operations;

export type Params<E extends Endpoint> = Operations[E] extends { parameters: { query?: infer Query } }
  ? NonNullable<Query>
  : never;

export type Body<E extends Endpoint> = Operations[E] extends {
  requestBody?: { content: { "application/json": infer Json } };
}
  ? Json
  : never;

export type Result<E extends Endpoint> = Operations[E] extends {
  responses: { 200: { content: { "application/json": infer Json } } };
}
  ? Json
  : void;

export interface Input<E extends Endpoint> {
  params?: Params<E>;
  body?: Body<E> | Blob;
}

/** Whose memory a request is about, and through which agent. */
export type Scope = Params<"GET status">;
