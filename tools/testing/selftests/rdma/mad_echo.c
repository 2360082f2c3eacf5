// SPDX-License-Identifier: GPL-2.0
/*
 * MADs over RoCE, short ones and RMPP transfers, on either stack.
 *
 *   mad_echo DEVICE                    answer each Get with its own data, until ended
 *   mad_echo DEVICE GID_INDEX ADDRESS  send Gets there, and check the answers
 */
#include "lib/mad.h"

static const int lengths[] = { MAD_SIZE, MAD_SIZE + 1, RMPP_DATA + 3 * RMPP_SEGMENT, 50001 };

static void serve(const char *device)
{
	struct agent agent = open_agent(device, RMPP_CLASS, SERVER);

	dprintf(STDOUT_FILENO, "ready\n");
	while (!umad_poll(agent.port, -1)) {
		struct message message = receive_message(&agent);

		turn_around(&message);
		send_message(&agent, &message, 0, 10);
	}
}

int main(int argc, char **argv)
{
	struct agent agent;

	if (argc == 2)
		serve(argv[1]);
	CHECK_EQ(argc, 4);
	agent = open_agent(argv[1], RMPP_CLASS, CLIENT);
	FOR_EACH(length, lengths) {
		struct message request = make_message(&agent, UMAD_METHOD_GET, *length, *length);
		struct message response;

		doing("echoing %d bytes", *length);
		address_to_ip(&request, argv[3], atoi(argv[2]));
		send_message(&agent, &request, wait_seconds() * 200, 4);
		response = receive_message(&agent);
		CHECK_EQ(umad_status(response.umad), 0);
		CHECK_EQ(response.mad->mad_hdr.status, 0);
		CHECK_EQ(response.length, *length);
		CHECK(!memcmp(response.mad->data, request.mad->data, *length - RMPP_DATA));
	}
	return 0;
}
