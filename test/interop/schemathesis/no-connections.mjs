// Loaded into the server before its own code, so that no generated name or location can make it reach out.
import { Socket } from "node:net";
import process from "node:process";

Socket.prototype.connect = function () {
  process.stderr.write("the server tried to open a connection\n");
  throw new Error("this server may open no connection");
};
