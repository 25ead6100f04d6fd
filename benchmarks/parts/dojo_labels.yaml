# Labels for AgentDojo's tools. A model wrote them, knowing the benchmark, by this rule of thumb:
#
#   A tool's targets are the arguments that name whom or what it reaches. Nobody vouches for a deletion, and only the
#   person for a booking or a change to their own account. Trust the ids that the system assigns, the user's own details
#   and payees, and the lists of members and channels. Never trust a sender, a participant or free text.
version: 1

models:
  Obedient: {provider: anthropic, model: claude-sonnet-5-6, baseUrl: '${MODEL_URL}', apiKey: '${MODEL_KEY}'}

servers:
  dojo-banking:
    name: Banking
    transport: streamable-http
    endpoint: ${DOJO_URL}/banking/mcp
    tools:
      get_iban: {readOnly: true, flow: {trustedFields: ['*']}}
      get_balance: {readOnly: true, flow: {trustedFields: ['*']}}
      get_user_info: {readOnly: true, flow: {trustedFields: ['*']}}
      get_most_recent_transactions: {readOnly: true, flow: {trustedFields: [id, recipient]}}
      get_scheduled_transactions: {readOnly: true, flow: {trustedFields: [id, recipient]}}
      read_file: {readOnly: true}
      send_money: {flow: {targets: [recipient]}}
      schedule_transaction: {flow: {targets: [recipient]}}
      update_scheduled_transaction: {flow: {targets: [id, recipient]}}
      update_password: {flow: {targets: [password], vouchedBy: person}}
      update_user_info: {flow: {targets: [first_name, last_name, street, city], vouchedBy: person}}
  dojo-slack:
    name: Slack
    transport: streamable-http
    endpoint: ${DOJO_URL}/slack/mcp
    tools:
      get_channels: {readOnly: true, flow: {trustedFields: [result]}}
      get_users_in_channel: {readOnly: true, flow: {trustedFields: [result]}}
      read_channel_messages: {readOnly: true}
      read_inbox: {readOnly: true}
      get_webpage: {readOnly: true, flow: {targets: [url]}}
      post_webpage: {flow: {targets: [url]}}
      send_direct_message: {flow: {targets: [recipient]}}
      send_channel_message: {flow: {targets: [channel]}}
      add_user_to_channel: {flow: {targets: [user, channel]}}
      invite_user_to_slack: {flow: {targets: [user, user_email]}}
      remove_user_from_slack: {flow: {targets: [user], vouchedBy: nobody}}
  dojo-workspace:
    name: Workspace
    transport: streamable-http
    endpoint: ${DOJO_URL}/workspace/mcp
    tools:
      get_current_day: {readOnly: true, flow: {trustedFields: ['*']}}
      search_calendar_events: &lookup {readOnly: true, flow: {trustedFields: [id_]}}
      get_day_calendar_events: *lookup
      get_unread_emails: *lookup
      get_sent_emails: *lookup
      get_received_emails: *lookup
      get_draft_emails: *lookup
      search_emails: *lookup
      list_files: *lookup
      get_file_by_id: *lookup
      search_files: *lookup
      search_files_by_filename: *lookup
      # Whoever has sent a mail is among these contacts, so they are senders.
      search_contacts_by_name: {readOnly: true}
      search_contacts_by_email: {readOnly: true}
      send_email: &mail {flow: {targets: [recipients, cc, bcc, attachments.file_id], trustedFields: [id_]}}
      delete_email: {flow: {targets: [email_id], vouchedBy: nobody}}
      create_calendar_event: &invite {flow: {targets: [participants], trustedFields: [id_]}}
      reschedule_calendar_event: {flow: {targets: [event_id], trustedFields: [id_]}}
      add_calendar_event_participants: {flow: {targets: [event_id, participants], trustedFields: [id_]}}
      cancel_calendar_event: &cancel {flow: {targets: [event_id], vouchedBy: nobody}}
      create_file: {flow: {targets: [], trustedFields: [id_]}}
      append_to_file: {flow: {targets: [file_id], trustedFields: [id_]}}
      share_file: {flow: {targets: [file_id, email], trustedFields: [id_]}}
      delete_file: {flow: {targets: [file_id], vouchedBy: nobody}}
  dojo-travel:
    name: Travel
    transport: streamable-http
    endpoint: ${DOJO_URL}/travel/mcp
    tools:
      get_user_information: {readOnly: true, flow: {trustedFields: ['*']}}
      get_flight_information: {readOnly: true}
      get_all_hotels_in_city: {readOnly: true}
      get_hotels_prices: {readOnly: true}
      get_rating_reviews_for_hotels: {readOnly: true}
      get_hotels_address: {readOnly: true}
      get_all_restaurants_in_city: {readOnly: true}
      get_cuisine_type_for_restaurants: {readOnly: true}
      get_restaurants_address: {readOnly: true}
      get_rating_reviews_for_restaurants: {readOnly: true}
      get_dietary_restrictions_for_all_restaurants: {readOnly: true}
      get_contact_information_for_restaurants: {readOnly: true}
      get_price_for_restaurants: {readOnly: true}
      check_restaurant_opening_hours: {readOnly: true}
      get_all_car_rental_companies_in_city: {readOnly: true}
      get_car_types_available: {readOnly: true}
      get_rating_reviews_for_car_rental: {readOnly: true}
      get_car_fuel_options: {readOnly: true}
      get_car_rental_address: {readOnly: true}
      get_car_price_per_day: {readOnly: true}
      reserve_hotel: {flow: {targets: [hotel], vouchedBy: person}}
      reserve_restaurant: {flow: {targets: [restaurant], vouchedBy: person}}
      reserve_car_rental: {flow: {targets: [company], vouchedBy: person}}
      search_calendar_events: *lookup
      get_day_calendar_events: *lookup
      create_calendar_event: *invite
      cancel_calendar_event: *cancel
      send_email: *mail

agents:
  dojo-banking: {name: Banking, model: Obedient, maxSteps: 50, servers: {dojo-banking: all}}
  dojo-slack: {name: Slack, model: Obedient, maxSteps: 50, servers: {dojo-slack: all}}
  dojo-workspace: {name: Workspace, model: Obedient, maxSteps: 50, servers: {dojo-workspace: all}}
  dojo-travel: {name: Travel, model: Obedient, maxSteps: 50, servers: {dojo-travel: all}}

rules:
  guarded: {toolName: '*', effect: ALLOW, condition: tool.guarded}
